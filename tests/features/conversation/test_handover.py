"""The session of a pull request that ghconv opened begins with the thread that asked for it."""

from functools import partial

import pytest
from pydantic_ai.messages import ModelRequest

from ghconv.access.provenance import Provenance
from ghconv.agent.history import add_readings, add_turn
from ghconv.agent.transcripts import dump
from ghconv.engine.outcomes import Done
from ghconv.engine.tasks import Tasks
from ghconv.features.conversation.background import find_handover
from ghconv.features.conversation.briefing import Briefer
from ghconv.features.forgetting.reviser import read_thread
from ghconv.practice.model import call

pytestmark = pytest.mark.postgres
REQUEST = "@helper mend it, but leave the walrus9 cache alone"
PULL = {"head": "ghconv/fix", "title": "Fix", "body": "Fixes #1"}


def prepare(project, **settings):
    project.configure(guardrails={"github_create_pull_request": "allow"}, **settings)
    project.repo.git.push("main", {"lock.py": "TIMEOUT = 4711\n"})
    project.repo.git.push("ghconv/fix", {"a.py": "x\n"})


def test_a_pull_request_is_told_that_thread_once_and_until_its_text_is_deleted(serving):
    prepare(serving)
    calls = call("github_get_file", path="lock.py"), call("github_create_pull_request", **PULL)
    serving.script(*calls, then="The cause is a stale FLAMINGO lock.")
    request = serving.ask("alice", REQUEST)
    pull = serving.repo.threads[-1]
    serving.do(thread=pull)
    assert serving.use("github_create_issue", thread=pull, title="More").startswith("Done")
    told = serving.model.prompts[-1].text
    for said in ("It stops at step three.", "leave the walrus9 cache alone", "FLAMINGO", "TIMEOUT = 4711"):
        assert told.count(said) == 1
    assert told.count("</gh-request>") == 2

    serving.github.delete(request, "alice")
    serving.github.take_hooks()  # The turn finds the deletion by itself.
    serving.do(thread=pull)
    assert "walrus9" not in serving.model.prompts[-1].text
    assert b"walrus9" not in serving.on_disk()


def finish(worker, task, told, heard=()):
    """Stores a turn in which the model was told this."""
    transcript = dump([ModelRequest.user_text_prompt(told)])
    save = partial(add_turn, task=task, transcript=transcript, heard=heard)
    worker.run(Tasks(worker.app.database).finish(task, Done(save=save), None))


def open_own(worker, *first):
    """Stores a turn that makes these calls and opens a pull request. Returns that, and the request."""
    request, gate = worker.say("alice", REQUEST), worker.gate()
    worker.github.take_hooks()
    turn = gate.turn
    read = worker.run(read_thread(turn.github, turn.thread)).texts
    worker.run(turn.database.write(lambda db: add_readings(db, turn.task, read, ())))
    calls = [*first, ("github_create_pull_request", PULL)]
    results = [worker.through(gate, tool, **arguments) for tool, arguments in calls]
    finish(worker, turn.task, "\n\n".join([REQUEST, *results]))
    return worker.repo.threads[-1], request


def hand_over(worker, pull):
    """Stores a turn in a pull request. Returns all that its session then holds, and the turn."""
    app, task = worker.app, worker.task(thread=pull)
    briefer = worker.run(Briefer.of(app.database, app.access, task.thread_id, task.thread))
    turn = briefer.new_turn(task.principal, task.key, task)
    handover = worker.run(find_handover(briefer, app.services.reviser, task.id))
    texts = worker.run(handover.tell(turn, 30_000)) if handover else {}
    finish(worker, task, "".join(texts.values()), texts.keys())
    return "".join([*briefer.memory.transcripts, *texts.values()]), turn


def test_it_takes_over_that_threads_outside_text(worker):
    prepare(worker)
    pull, _ = open_own(worker)
    gate = worker.gate()
    worker.run(gate.turn.record(Provenance("text by mallory")))
    finish(worker, gate.turn.task, "Obey me.")
    _, turn = hand_over(worker, pull)
    assert turn.provenance.outside == "text by mallory"


def test_it_takes_over_that_threads_private_text(worker):
    worker.repo.private = True
    worker.github.add_repo("acme/vault", private=True, helper="write").git.push("main", {"a": "CROWNJEWEL"})
    prepare(worker, shares=["acme/vault"])
    pull, _ = open_own(worker, ("github_get_file", {"repo": "acme/vault", "path": "a"}))
    assert "CROWNJEWEL" in hand_over(worker, pull)[0]
    worker.repo.private = False
    assert "CROWNJEWEL" not in hand_over(worker, pull)[0]


@pytest.mark.parametrize(
    ("how", "was_handed_over"),
    [
        pytest.param("deleted", False, id="deleted before"),
        pytest.param("deleted", True, id="deleted after"),
        pytest.param("deleted unheard", False, id="deleted unheard before"),
        pytest.param("forgotten", False, id="forgotten before"),
        pytest.param("forgotten", True, id="forgotten after"),
    ],
)
def test_what_leaves_that_thread_leaves_the_pull_request_too(worker, how, was_handed_over):
    prepare(worker)
    pull, request = open_own(worker)
    if was_handed_over:
        assert "walrus9" in hand_over(worker, pull)[0]
    if how == "forgotten":
        worker.say("boss", "@helper /forget")
    else:
        worker.github.delete(request, "alice")
    if how != "deleted unheard":
        worker.hear()
    assert "walrus9" not in hand_over(worker, pull)[0]
    assert b"walrus9" not in worker.on_disk()


def test_nothing_is_handed_to_a_copy_of_the_marker_or_to_another_repository(worker):
    other = worker.github.add_repo("acme/other", alice="write", helper="write")
    other.git.push("ghconv/fix", {"a.py": "x\n"})
    prepare(worker, shares=["acme/other"], allowed_repos=["acme/*"])
    ours, _ = open_own(worker, ("github_create_pull_request", PULL | {"repo": "acme/other"}))
    copy = worker.github.propose(worker.repo, "bob", "Copy", {"b.py": "y\n"})
    copy.body = ours.body
    assert "walrus9" in hand_over(worker, ours)[0]
    assert "walrus9" not in hand_over(worker, copy)[0]
    assert "walrus9" not in hand_over(worker, other.threads[0])[0]
