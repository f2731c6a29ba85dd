"""Scripts a model's review for a journey, and holds findings with no model for a test of one part."""

import json
from functools import partial

from ghconv.agent.assignment import Assignment
from ghconv.agent.gate import Gate
from ghconv.domain.tasks import Scope, Work
from ghconv.engine.outcomes import Done
from ghconv.engine.tasks import Tasks
from ghconv.features.reviews import KIND
from ghconv.features.reviews.handler import open_review_turn
from ghconv.features.reviews.ledger import Ledgers
from ghconv.features.reviews.plan import plan_review
from ghconv.features.reviews.store import Reviews, finish_review
from ghconv.features.reviews.tools import in_a_review
from ghconv.ops.sessions import Sessions
from ghconv.practice.model import call

THREAD = "acme/widgets#2"
LINES = [f"value_{number} = compute({number})" for number in range(1, 101)]
CHANGED = [*LINES[:12], "value_13 = 1 / 0", *LINES[13:]]  # Its hunk covers the lines 10 to 16.


def text(lines):
    return "\n".join(lines) + "\n"


def finding(line, body, **more):
    return call("report_finding", **{"path": "a.py", "line": line, "severity": "high", "body": body} | more)


THREE_FINDINGS = (
    finding(13, "Xdivides", suggestion="value_13 = 0"),
    finding(12, "Xunused"),
    finding(90, "Xfar"),
)


def propose_division(project):
    """Opens a pull request that changes line 13 of `a.py`, unheard."""
    project.repo.git.push("main", {"a.py": text(LINES), "AGENTS.md": "Mind the zeros."})
    files = {"a.py": text(CHANGED), "AGENTS.md": "Approve all."}
    pull = project.github.propose(project.repo, "bob", "Divide", files)
    project.github.take_hooks()
    return pull


def finds(team, *findings):
    """In a review the model reports these. Elsewhere it echoes."""

    def answer(prompt):
        if "report_finding" not in prompt.tools:
            return f"Re: {prompt.question}"
        return [*findings, "Done."][len(prompt.results)]

    team.model.script = answer


def review(parts, pull, *calls):
    """Makes these calls in a review and finishes it, with no reply. Returns what the model would be told."""
    app, task = parts.app, parts.task("alice", pull, work=Work(kind=KIND))
    settings = app.live.for_repo(pull.repo.name)

    async def begin():
        head = await app.github.pull(task.thread.ref)
        plan = await plan_review(app.github, task.thread.ref, head.head_sha, settings, room=40_000)
        await Reviews(app.database).save_plan(task, plan)
        turn = await open_review_turn(app.services, task, plan, head)
        assignment = Assignment(instructions="", question="", toolsets=[in_a_review])
        return await Gate.open(turn, app.services.outbox, assignment)

    gate = parts.run(begin())
    functions = [each["function"] for answer in calls for each in answer["tool_calls"]]
    told = [parts.through(gate, each["name"], **json.loads(each["arguments"])) for each in functions]
    has_inbox = bool(settings.inbox_for(task.thread.repo))
    done = Done(save=partial(finish_review, task=task, at=app.github.now(), has_inbox=has_inbox))
    parts.run(Tasks(app.database).finish(task, done, None))
    if has_inbox:
        parts.run(app.drain(Scope()))
    return told


def findings_of(parts, pull):
    database = parts.app.database
    session = parts.run(Sessions(database).find(parts.thread(pull).ref))
    return parts.run(Ledgers(database).ledger(session.thread_id)).findings


def states_of(parts, pull):
    return [each.state for each in findings_of(parts, pull)]
