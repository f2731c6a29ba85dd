"""Defines `reviews`, which starts a review and edits, dismisses and publishes its findings."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Context, Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, ThreadArg, Yes
from ghconv.cli.views import raise_if_unfinished, require_done
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.features.reviews.findings import Finding, Ledger
from ghconv.text.evidence import as_plain_text, proof_text
from ghconv.text.imitations import without_imitations
from ghconv.text.unseen import escape_unseen

if TYPE_CHECKING:
    from ghconv.settings import Settings

app = Typer(rich_markup_mode=None)

Ids = Annotated[list[int] | None, Argument(metavar="[ID]...", help="Without any, all that are held.")]


@app.callback(invoke_without_command=True)
def reviews(context: Context, as_json: Json = False, config: Config = None) -> None:
    """Review pull requests, and choose what is published."""
    if options.has_no_subcommand(context, as_json, config):
        list_reviews(as_json, config)


@app.command("list")
def list_reviews(as_json: Json = False, config: Config = None) -> None:
    """List the pull requests with held findings, across all repositories.

    \b
    Examples:
      ghconv reviews list
    """
    from ghconv.features.reviews.ledger import Ledgers

    ledgers = options.read(options.load(config), lambda store: Ledgers(store).inbox())
    rows = [_summary(ledger) for ledger in ledgers]
    if as_json:
        output.print_json(rows)
        return
    columns = ("thread", "title", "held", "high", "extent")
    cells = ([row[name] for name in columns] for row in rows)
    output.print_table(columns, cells, if_empty="No findings are held.")


@app.command("run")
def run_review(thread: ThreadArg, as_json: Json = False, config: Config = None) -> None:
    """Review a pull request now. Only the count of findings is posted.

    \b
    Examples:
      ghconv reviews run acme/widgets#14
    """
    settings = options.load(config)
    ref = options.thread_ref(thread, settings)
    from ghconv.ops import reviews

    with output.progress(f"Reviewing {ref}"):
        entry = options.run(reviews.run_review(settings, ref), log_level="error")
    raise_if_unfinished([entry])
    if entry.due_at:
        remedy = "See `ghconv status`."
        raise GhconvError(f"The review is stored, and a later sweep or serve will run it. {remedy}")
    ledger = _ledger(settings, str(entry.thread.ref))
    print_findings(ledger, as_json)
    if ledger.review and (missed := ledger.review.shortfall):
        raise GhconvError(f"The review is not whole: {missed[0].why}. Run it again once that is mended.")


@app.command()
def show(thread: ThreadArg, as_json: Json = False, config: Config = None) -> None:
    """Show a pull request's findings, each with its code, and what was not read.

    \b
    Examples:
      ghconv reviews show acme/widgets#14
    """
    print_findings(_ledger(options.load(config), thread), as_json)


@app.command()
def edit(thread: ThreadArg, ids: Ids = None, as_json: Json = False, config: Config = None) -> None:
    """Change held findings in $EDITOR.

    \b
    Examples:
      ghconv reviews edit acme/widgets#14 2
    """
    settings = options.load(config)
    ledger = _ledger(settings, thread)
    if not ledger.held and not ids:
        raise GhconvError(f"{ledger.thread.ref} has no held findings to edit.")
    for finding in _held(ledger, ids):
        _edit(settings, ledger, finding)
    if as_json:
        output.print_json(ledger_json(_ledger(settings, thread)))
    else:
        output.notice("Saved.")


@app.command()
def dismiss(
    thread: ThreadArg,
    ids: Annotated[list[int], Argument(metavar="ID...", help="From `ghconv reviews show`.")],
    because: Annotated[str, Option(metavar="TEXT", help="The reason, which later reviews are told.")] = "",
    yes: Yes = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Dismiss held findings. No later review brings the same point back.

    \b
    Examples:
      ghconv reviews dismiss acme/widgets#14 2 3
      ghconv reviews dismiss acme/widgets#14 2 --because "ids are checked by the router"
    """
    settings = options.load(config)
    ledger = _ledger(settings, thread)
    places = ", ".join(finding.place for finding in _held(ledger, ids))
    output.confirm(f"Dismiss {places} for good?", yes=yes)
    _dismiss(settings, ledger, ids, because)
    if as_json:
        output.print_json(ledger_json(_ledger(settings, thread)))
    else:
        output.notice(f"Dismissed {places}.")


@app.command()
def publish(
    thread: ThreadArg, ids: Ids = None, yes: Yes = False, as_json: Json = False, config: Config = None
) -> None:
    """Post held findings as one review. On a terminal, go through them first: keep, edit or dismiss.

    \b
    Examples:
      ghconv reviews publish acme/widgets#14
      ghconv reviews publish acme/widgets#14 1 3 --yes
    """
    settings = options.load(config)
    ledger = _ledger(settings, thread)
    from ghconv.ops import reviews

    held = _held(ledger, ids)
    if yes or as_json or not output.can_ask():
        chosen = [finding.id for finding in held if ids or not finding.repeats]
        if repeats := [str(finding.id) for finding in held if finding.id not in chosen]:
            output.notice(f"Possible repeats stay held: {', '.join(repeats)}. To publish one, name it.")
    else:
        chosen = [finding.id for finding in held if _keeps(settings, ledger, finding)]
    outcome = "Nothing was published." if held else "No findings are held, so nothing was published."
    if chosen:
        output.confirm(f"Publish {len(chosen)} on {ledger.thread.ref}?", yes=yes)
        effect = options.run(reviews.publish(settings, ledger, chosen), log_level="error")
        require_done(effect)
        outcome = effect.outcome or ""
    if as_json:
        output.print_json(ledger_json(_ledger(settings, thread)) | {"outcome": outcome})
        return
    if chosen:
        print(output.one_line(outcome))
    else:
        output.notice(outcome)


def _keeps(settings: "Settings", ledger: Ledger, finding: Finding) -> bool:
    """Asks whether to publish a finding, and lets the person edit or dismiss it on the way."""
    _print_finding(finding)
    question = "[k]eep, [e]dit or [d]ismiss"
    while (answer := typer.prompt(question, default="k", err=True).strip().lower()[:1]) != "k":
        if answer == "d":
            _dismiss(settings, ledger, [finding.id])
            return False
        if answer == "e":
            finding = _edit(settings, ledger, finding)
            _print_finding(finding)
    return True


def _edit(settings: "Settings", ledger: Ledger, finding: Finding) -> Finding:
    from ghconv.ops import reviews

    body, suggestion = _open_in_editor(finding)
    edited = replace(finding, body=body, suggestion=suggestion)
    options.run(reviews.edit(settings, ledger, edited))
    return edited


def _dismiss(settings: "Settings", ledger: Ledger, ids: Sequence[int], reason: str = "") -> None:
    from ghconv.ops import reviews

    if note := options.run(reviews.dismiss(settings, ledger, ids, reason)):
        output.notice(f"Kept as note {note.id}, for later reviews: {note.text}")


def _ledger(settings: "Settings", thread: str) -> Ledger:
    from ghconv.features.reviews.ledger import Ledgers
    from ghconv.ops.sessions import Sessions

    ref = options.thread_ref(thread, settings)
    session = options.read(settings, lambda store: Sessions(store).find(ref))
    if session:
        ledger = options.read(settings, lambda store: Ledgers(store).ledger(session.thread_id))
        if ledger.review:
            return ledger
    raise GhconvError(f"{ref} has no finished review. Start one with `ghconv reviews run {ref}`.")


def _held(ledger: Ledger, ids: Sequence[int] | None) -> list[Finding]:
    held = {finding.id: finding for finding in ledger.held}
    for number in ids or ():
        if number not in held:
            state = next((f"is {f.state}" for f in ledger.findings if f.id == number), "does not exist")
            raise GhconvError(f"Finding {number} {state}. See `ghconv reviews show {ledger.thread.ref}`.")
    return [finding for number, finding in held.items() if not ids or number in ids]


def _summary(ledger: Ledger) -> dict[str, Any]:
    return {
        "thread": str(ledger.thread.ref),
        "title": ledger.thread.title,
        "sha": ledger.review.sha if ledger.review else None,
        "extent": ledger.review.extent if ledger.review else None,
        "held": len(ledger.held),
        "high": sum(finding.severity == "high" for finding in ledger.held),
    }


def ledger_json(ledger: Ledger) -> dict[str, Any]:
    unread = [vars(each) for each in (ledger.review.unread if ledger.review else ())]
    return _summary(ledger) | {"findings": [*map(_finding_json, ledger.findings)], "not_read": unread}


def print_findings(ledger: Ledger, as_json: bool) -> None:
    if as_json:
        output.print_json(ledger_json(ledger))
        return
    assert ledger.review
    detail = f"{len(ledger.held)} held · {ledger.review.extent} at {ledger.review.sha[:7]}"
    output.print_heading(ledger.thread.session_name, detail)
    for finding in ledger.findings:
        _print_finding(finding)
    if ledger.review.unread:
        print()
        output.print_heading("Not read")
        output.print_table(("file", "why"), ((each.path, each.why) for each in ledger.review.unread))


def _finding_json(finding: Finding) -> dict[str, Any]:
    anchor = finding.anchor
    hidden = ("key", "anchor", "body_digest", "proof", "is_inside_text", "task_id")
    facts = {name: value for name, value in vars(finding).items() if name not in hidden}
    start = anchor.first_line if len(anchor.code) > 1 else None
    code = output.safe("\n".join(anchor.code))
    facts |= {"reproduced": finding.reproduced, "proof": asdict(finding.proof) if finding.proof else None}
    return facts | {"line": anchor.last_line, "start_line": start, "code": code}


def _print_finding(finding: Finding) -> None:
    from ghconv.features.reviews.texts import as_text

    decided = f" by {finding.decided_by}, {output.when(finding.decided_at)}" if finding.decided_at else ""
    repeat = f" · possibly a repeat of {finding.repeats}" if finding.repeats else ""
    print()
    proved = {True: " · reproduced", False: " · not reproduced", None: ""}[finding.reproduced]
    standing = f"{finding.severity}{proved} · {finding.state}{decided}{repeat}"
    output.print_heading(f"{finding.id}. {finding.place}", standing)
    anchor = finding.anchor
    if anchor.blind:
        print("Its text was forgotten.")
        return
    shown = (*anchor.before[-3:], *anchor.code, *anchor.after[:2])
    lines = [output.safe(escape_unseen(line)) for line in shown]
    first = anchor.first_line - len(anchor.before[-3:])
    marked = range(anchor.first_line, anchor.last_line + 1)
    if output.on_terminal():
        from ghconv.cli.terminal import draw_code

        draw_code("\n".join(lines), f"./{finding.path}", first_line=first, marked=marked)
    else:
        for number, line in enumerate(lines, first):
            print(f"{'>' if number in marked else ' '} {number:>4} {line}".rstrip())
    print()
    # Rendering would hide some of what is posted.
    evidence = f"\n\n{as_plain_text(proof_text(finding.proof))}" if finding.proof else ""
    output.print_code(escape_unseen(without_imitations(as_text(finding))) + evidence, "markdown")


def _open_in_editor(finding: Finding) -> tuple[str, str | None]:
    """Opens a finding in the user's editor, and returns its new body and suggestion."""
    from ghconv.features.reviews.texts import as_text, from_text

    editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
    with TemporaryDirectory(prefix="ghconv-") as folder:
        path = Path(folder) / f"finding-{finding.id}.md"
        path.write_text(as_text(finding) + "\n", encoding="utf-8")
        try:
            ending = subprocess.run([*shlex.split(editor), path]).returncode
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot start the editor {editor} ({error}). Set EDITOR to another.") from None
        body, suggestion = from_text(options.read_text(str(path)))
    if ending or not body:
        raise GhconvError(
            "The editor failed or left no text, so the finding is unchanged. To drop it, dismiss it."
        )
    return body, suggestion
