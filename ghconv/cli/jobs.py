"""Defines `jobs`, which lists, shows and stops the work that `/finish` has started."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, Limit, Yes
from ghconv.cli.views import dollars, effect_json
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import GhconvError
from ghconv.domain.spend import Usage
from ghconv.features.jobs.states import JobState

if TYPE_CHECKING:
    from ghconv.domain.threads import ThreadRef
    from ghconv.features.jobs.job import Job, Round
    from ghconv.features.jobs.listing import ListedJob
    from ghconv.settings import Settings

app = Typer(rich_markup_mode=None)

State = Annotated[str | None, Option(metavar="|".join(JobState), help="Only the jobs in this state.")]
JobThread = Annotated[str, options.thread_argument("THREAD", "The job's issue, or its pull request.")]


@app.callback(invoke_without_command=True)
def jobs(
    context: Context, state: State = None, limit: Limit = 100, as_json: Json = False, config: Config = None
) -> None:
    """Work that /finish carries on until its pull request is green."""
    if options.has_no_subcommand(context, as_json, config):
        list_jobs(state, limit, as_json, config)


@app.command("list")
def list_jobs(state: State = None, limit: Limit = 100, as_json: Json = False, config: Config = None) -> None:
    """List jobs. Those that have stopped come last.

    \b
    Examples:
      ghconv jobs
      ghconv jobs list --state ready --json
    """
    only = JobState(options.choice("--state", state, *JobState)) if state else None
    settings = options.load(config)
    from ghconv.ops.jobs import JobReports

    found = options.read(settings, lambda store: JobReports(store).listed(limit + 1, only))
    if len(found) > limit:
        output.notice(f"These are the first {limit}. For more, raise --limit.")
    if as_json:
        output.print_json([_row_json(job) for job in found[:limit]])
        return
    rows = ((j.thread, j.pull, j.state, j.rounds, dollars(j.spent), j.reason) for j in found[:limit])
    nothing = f"No job is {only}." if only else "No jobs yet. One begins when a member comments /finish."
    output.print_table(
        ("thread", "pull request", "state", "rounds", "cost", "reason"), rows, if_empty=nothing
    )


@app.command()
def show(thread: JobThread, as_json: Json = False, config: Config = None) -> None:
    """Show one job: its plan, rounds, commits, spend and limits, and what it waits for.

    \b
    Examples:
      ghconv jobs show acme/widgets#12
    """
    settings = options.load(config)
    job = _find(settings, options.thread_ref(thread, settings))
    if as_json:
        output.print_json(_full_json(job, settings))
    else:
        _print(job, settings)


@app.command()
def stop(thread: JobThread, yes: Yes = False, as_json: Json = False, config: Config = None) -> None:
    """Stop a job, and tell its thread. Its commits and its pull request stay.

    A round that is running ends, and its writes that wait are denied. /finish takes the job up again.

    \b
    Examples:
      ghconv jobs stop acme/widgets#12
    """
    settings = options.load(config)
    ref = options.thread_ref(thread, settings)
    from ghconv.ops import jobs

    if not _find(settings, ref).is_over:
        output.confirm(f"Stop the job in {ref}?", yes=yes)
    job, is_news = options.run(jobs.stop(settings, ref))
    if as_json:
        output.print_json(_full_json(job, settings))
    if not is_news:
        output.notice(f"Nothing was changed: {jobs.standing_of(job)}.")
        return
    output.notice(f"Stopped the job in {ref}. A member's /finish takes it up again.")
    later = "A later sweep or serve will tell its thread."
    try:
        if unsent := options.run(jobs.post_last_words(settings, job), log_level="error"):
            output.notice(f"{later} {unsent[0].outcome or ''}".strip())
    except GhconvError as error:  # The worker may have a credential that this shell lacks.
        output.notice(f"{later} This command cannot: {error}")


def _find(settings: "Settings", ref: "ThreadRef") -> "Job":
    from ghconv.ops.jobs import JobReports, required

    return required(options.read(settings, lambda store: JobReports(store).find(ref)), ref)


def _usd(spent: Usage) -> float | None:
    """Returns a cost, which is `None` only if the model has no known price."""
    return spent.usd if spent.tokens else 0


def _row_json(job: "ListedJob") -> dict[str, Any]:
    return {
        "thread": str(job.thread),
        "pull_request": str(job.pull) if job.pull else None,
        "state": job.state,
        "rounds": job.rounds,
        "usd": _usd(job.spent),
        "reason": job.reason,
        "tokens": job.spent.tokens,
        "asker": job.asker,
        "since": job.since,
    }


def _limits_json(job: "Job", settings: "Settings") -> dict[str, Any]:
    """Returns the limits, and what has been used of them since the latest `/finish`."""
    from ghconv.features.jobs.job import counted, spent_in

    limits, rounds = settings.for_repo(job.thread.repo.name).jobs, job.rounds_since_the_order
    return {
        "rounds": limits.rounds,
        "rounds_used": len(counted(rounds)),
        "usd": limits.usd,
        "usd_used": _usd(spent_in(rounds)),
        "ends_at": job.ends_at(limits),
    }


def _round_json(turn: "Round", job: "Job") -> dict[str, Any]:
    from ghconv.features.jobs.wording import in_words, subjects_of, title_of

    return {
        "title": title_of(turn, job),
        "cause": in_words(turn.cause, job),
        "state": turn.task.state,
        "began_at": turn.task.stored_at,
        "commits": subjects_of(turn),
        "tokens": turn.spent.tokens,
        "usd": _usd(turn.spent),
        "summary": turn.summary,
        "error": turn.task.error or turn.broken_off,
    }


def _approvals(job: "Job") -> list[Effect]:
    return [effect for effect in job.writes if effect.state is EffectState.WAITING]


def _full_json(job: "Job", settings: "Settings") -> dict[str, Any]:
    from ghconv.features.jobs.listing import as_listed

    return _row_json(as_listed(job)) | {
        "branch": job.branch,
        "head": job.head.sha if job.head else None,
        "plan": job.plan,
        "turns": [_round_json(each, job) for each in job.rounds],
        "approvals": [effect_json(effect) for effect in _approvals(job)],
        "limits": _limits_json(job, settings),
        "looks_at": job.task.due_at,
        "error": job.task.error,
    }


def _print(job: "Job", settings: "Settings") -> None:
    from ghconv.features.jobs.job import spent_in
    from ghconv.features.jobs.wording import state_in_words

    limits, spent = _limits_json(job, settings), spent_in(job.rounds)
    waiting = ", ".join(f"{effect.id} ({effect.tool})" for effect in _approvals(job))
    output.print_heading(job.thread.session_name, f"asked for by {job.asker}")
    output.print_facts(
        {
            "job": state_in_words(job.state, job.reason),
            "since": job.since,
            "approvals": f"{waiting}: `ghconv approvals show ID`" if waiting else None,
            "error": job.task.error,
            "next look": job.task.due_at,
            "pull request": job.pull.ref if job.pull else None,
            "branch": job.branch,
            "spent": f"{spent.tokens:,} tokens; {dollars(spent)}",
            "limits": (
                f"{limits['rounds_used']} of {limits['rounds']} rounds; "
                f"{dollars(spent_in(job.rounds_since_the_order))} of ${limits['usd']:g}; "
                f"until {output.when(limits['ends_at'])}"
            ),
        }
    )
    if job.plan:
        print()
        output.print_heading("Plan")
        output.print_markdown(job.plan)
    for turn in job.rounds:
        facts = _round_json(turn, job)
        print()
        output.print_heading(facts["title"], f"for {facts['cause']} · {output.when(facts['began_at'])}")
        output.print_heading("", f"→ {facts['state']}; {facts['tokens']:,} tokens, {dollars(turn.spent)}")
        for subject in facts["commits"]:
            output.print_heading("", f"→ pushed: {subject}")
        if facts["error"]:
            output.print_heading("", f"→ {facts['error']}")
        if turn.summary:
            output.print_markdown(turn.summary)
