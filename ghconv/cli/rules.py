"""Defines `rules`, which lists the rules and rehearses them on a thread."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, thread_argument
from ghconv.cli.reviews import ledger_json, print_findings
from ghconv.cli.views import (
    WOULD_START_A_JOB,
    body_of,
    dollars,
    exchange_json,
    final_reply,
    raise_if_unfinished,
)
from ghconv.domain.effects import Effect, EffectState

if TYPE_CHECKING:
    from ghconv.ops.rules import RuleToday, Trial

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def rules(context: Context, as_json: Json = False, config: Config = None) -> None:
    """Rules that start work without being asked."""
    if options.has_no_subcommand(context, as_json, config):
        list_rules(as_json, config)


@app.command("list")
def list_rules(as_json: Json = False, config: Config = None) -> None:
    """List the [[on]] rules, with how often each was set off today and what it has spent. Days are UTC.

    \b
    Examples:
      ghconv rules list
    """
    settings = options.load(config)
    from ghconv.ops.rules import rules_today

    found = options.run(rules_today(settings), log_level="error")
    if as_json:
        output.print_json([_rule_json(each) for each in found])
        return
    rows = map(_rule_row, found)
    headings = ("rule", "event", "repos", "today", "tokens", "cost", "do")
    output.print_table(headings, rows, if_empty="There are no rules. docs/rules.md has recipes.")


@app.command("try")
def try_rules(
    url: Annotated[str, thread_argument("URL", "Of an issue or pull request, or owner/repo#N.")],
    rule: Annotated[str | None, Option(metavar="NAME", help="Only this rule, from `rules list`.")] = None,
    no_model: Annotated[bool, Option("--no-model", help="Only say which would be set off.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show what each rule would do on a real thread: its labels, its reply or its findings.

    Nothing is written on GitHub or kept, and the daily limits are not applied. The model is called.

    \b
    Examples:
      ghconv rules try https://github.com/acme/widgets/issues/12
      ghconv rules try acme/widgets#14 --rule ci
    """
    settings = options.load(config)
    ref = options.thread_ref(url, settings)
    from ghconv.ops import rules

    with output.progress("Trying the rules"):
        trials = options.run(rules.try_rules(settings, ref, rule, with_model=not no_model), log_level="error")
    if as_json:
        output.print_json([_trial_json(trial) for trial in trials])
    else:
        output.notice("This is a rehearsal, so nothing below was written or kept.\n")
        for trial in trials:
            _print(trial)
    raise_if_unfinished([trial.exchange.entry for trial in trials if trial.exchange], kept=False)


def _rule_row(today: "RuleToday") -> tuple[object, ...]:
    rule, usage = today.rule, today.usage
    repos, set_off = ", ".join(rule.repos) or "all", f"{today.set_off} of {rule.daily_limit}"
    return rule.name, rule.event, repos, set_off, usage.tokens, dollars(usage), rule.do[:60]


def _rule_json(today: "RuleToday") -> dict[str, Any]:
    spent = {"calls": today.usage.calls, "tokens": today.usage.tokens, "usd": today.usage.usd}
    return today.rule.model_dump(mode="json") | {"since": today.since, "today": today.set_off, **spent}


def _trial_json(trial: "Trial") -> dict[str, Any]:
    done = exchange_json(trial.exchange) if trial.exchange else {}
    review = ledger_json(trial.ledger) if trial.ledger else {}
    return {
        "rule": trial.rule.name,
        "event": trial.rule.event,
        "fires": trial.fires,
        "starts_a_job": trial.starts_a_job,
        "reason": trial.verdict.reason,
        "reply": done.get("reply"),
        "labels": [name for effect in _writes(trial) for name in _labels_added(effect, trial)],
        "writes": done.get("writes", []),
        "findings": review.get("findings", []),
        "extent": review.get("extent"),
        "not_read": review.get("not_read", []),
        "tool_calls": done.get("tool_calls", []),
        "tokens": done.get("tokens", 0),
    }


def _print(trial: "Trial") -> None:
    name = trial.rule.name
    if not trial.fires:
        why = trial.why_not or trial.verdict.reason
        output.print_heading(f"{name}:", f"would not be set off, since {why}")
        return
    output.print_heading(f"{name}:", "would be set off")
    for effect in _writes(trial):
        if labels := _labels_added(effect, trial):
            output.print_heading("Labels:", ", ".join(labels))
        elif effect.state is EffectState.WAITING:
            output.print_heading(f"{effect.tool}:", "would wait for approval")
        else:
            output.print_heading(f"{effect.tool}:", str(effect.outcome))
    if trial.starts_a_job:
        output.print_heading("Job:", WOULD_START_A_JOB)
    elif trial.shares_with:
        output.print_heading("Review:", f"it shares that of {trial.shares_with.name}")
    elif trial.ledger and trial.ledger.review:
        print_findings(trial.ledger, as_json=False)
    elif trial.exchange and (reply := final_reply(trial.exchange)):
        output.print_heading("Reply:")
        output.print_markdown(body_of(reply))
    elif trial.exchange and not trial.exchange.entry.error:
        output.print_heading("No reply:", trial.exchange.steps[-1].detail)
    print()


def _writes(trial: "Trial") -> tuple[Effect, ...]:
    return trial.exchange.writes if trial.exchange else ()


def _labels_added(effect: Effect, trial: "Trial") -> tuple[str, ...]:
    if trial.exchange is None or effect.state is not EffectState.DONE:
        return ()
    return effect.operation.labels_added_to(trial.exchange.entry.thread.number)
