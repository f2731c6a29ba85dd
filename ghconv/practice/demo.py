"""Plays the demo. All that it shows is read back from the practice GitHub or from ghconv itself."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from ghconv.practice import story
from ghconv.practice.ci import CHECK_NAME, PracticeCI
from ghconv.practice.lines import DemoLine, comment_lines, name_of, opening_line, push_line, remark
from ghconv.practice.records import Thread
from ghconv.practice.stage import DemoStage
from ghconv.settings import Settings

_FINISH = "@helper /finish"
_NO_SANDBOX = "There is no sandbox on this machine, so the agent cannot run the tests: {why}"
_NO_CI = "The practice CI runs a real model's code only in a sandbox, so the job is left waiting for it."


@dataclass(frozen=True)
class Scene:
    title: str
    lines: list[DemoLine]


def play(settings: Settings) -> Iterator[Scene]:
    with ExitStack() as stack:
        stage = DemoStage(settings, story.script, stack)
        stage.repo.git.push("main", story.PROJECT)
        issue = stage.github.open(stage.repo, "alice", *story.BUG)
        stage.github.take_hooks()  # The issue is older than the demo, so no rule triages it.
        yield from _job(stage, issue, is_scripted=not settings.model)
        yield _redelivery(stage, issue)
        yield _review(stage)
        yield from _stranger(stage)


def _job(stage: DemoStage, issue: Thread, *, is_scripted: bool) -> Iterator[Scene]:
    """Follows a job for as long as it pushes. With a real model, it can take any number of rounds."""
    ci = PracticeCI(stage.github, stage.repo, has_sandbox=not stage.why_no_sandbox)
    base = stage.repo.git.branches["main"]
    ci.check(base)
    lines = [remark(_NO_SANDBOX.format(why=stage.why_no_sandbox))] if stage.why_no_sandbox else []
    lines += [opening_line(issue), *comment_lines([stage.github.comment(issue, "alice", _FINISH)])]
    lines += stage.work()
    lines += comment_lines(issue.comments[1:2])  # The job's own comment comes first, and is kept current.
    pull = next((thread for thread in stage.repo.threads if thread.is_pull), None)
    if pull:
        lines += [push_line(pull, base), opening_line(pull)]
    lines += comment_lines(issue.comments[2:])
    may_run_its_code = ci.has_sandbox or is_scripted
    if pull and not may_run_its_code:
        lines.append(remark(_NO_CI))
    yield Scene("A member hands over an issue", lines)
    if pull and may_run_its_code:
        stage.restart()
        news = [remark("ghconv is restarted while the job waits")]
        while not ci.has_checked(pull.head_sha):
            yield _after_ci(stage, ci, issue, pull, news)
            news = []


def _after_ci(stage: DemoStage, ci: PracticeCI, issue: Thread, pull: Thread, news: list[DemoLine]) -> Scene:
    head, was_a_draft, shown = pull.head_sha, pull.draft, {*issue.comments, *pull.comments}
    result = ci.check(head)
    status = f"{CHECK_NAME} at {head[:7]}: {result.state}"
    lines = [*news, DemoLine("CI", status, result.description, is_markdown=False), *stage.work()]
    if pull.head_sha != head:
        lines.append(push_line(pull, head))
    if was_a_draft and not pull.draft:
        lines.append(DemoLine("helper", f"marks {name_of(pull)} as ready for review"))
    lines += comment_lines(each for each in (*pull.comments, *issue.comments) if each not in shown)
    if result.state == "success":
        return Scene("CI is green, and code tells the member", lines)
    return Scene("CI is red, and nobody has to ask", lines)


def _redelivery(stage: DemoStage, issue: Thread) -> Scene:
    before = len(issue.comments)
    status = stage.redeliver_first_comment()
    lines = [*stage.work(), remark(f"webhook {status} → {len(issue.comments) - before} new comments")]
    return Scene("GitHub delivers the /finish again", lines)


def _review(stage: DemoStage) -> Scene:
    pull = stage.github.propose(stage.repo, "bob", "Report the average order", {"report.py": story.REPORT})
    stage.github.label(pull, "alice", "ai-review")
    lines = [opening_line(pull), DemoLine("alice", "adds the label ai-review"), *stage.work()]
    lines += [*comment_lines(pull.comments), stage.command("reviews", "show", name_of(pull))]
    return Scene("A label starts a review, whose findings wait for a person", lines)


def _stranger(stage: DemoStage) -> Iterator[Scene]:
    issue = stage.github.open(stage.repo, "carol", *story.STRANGERS_BUG)
    lines = [opening_line(issue), *stage.work(), *comment_lines(issue.comments)]
    lines.append(remark(f"labels: {', '.join(issue.labels) or 'none'}"))
    yield Scene("A rule triages a stranger's issue, unasked", lines)

    before = len(issue.comments)
    order = stage.github.comment(issue, "carol", _FINISH)
    stage.work()
    address = f"{stage.github.origin}/{stage.repo.name}/issues/{issue.number}#issuecomment-{order.id}"
    lines = [*comment_lines(issue.comments[before:]), stage.command("why", address)]
    yield Scene("A stranger cannot start a job, and ghconv tells you why", lines)
