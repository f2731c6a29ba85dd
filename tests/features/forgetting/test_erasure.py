"""Removed text costs a session's work only what was taken from it, and the thread is told of that."""

from dataclasses import replace

import pytest

from ghconv.access.provenance import Provenance
from ghconv.agent.history import History
from ghconv.db.tables import effects, readings
from ghconv.engine.outcomes import Failed
from ghconv.engine.tasks import Tasks
from ghconv.features.forgetting.copies import Holder
from ghconv.features.forgetting.erasure import loss_of
from ghconv.practice.model import call
from ghconv.text.marker import marked
from tests.support.stored_session import StoredSession, call_made, code_shown
from tests.support.team import committing
from tests.support.values import MORNING, a_message, an_issue

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"
PASSAGE = "Our customer in Lisbon pays late because their bank holds every transfer"
CODE = """def retry(send, request, limit):
    for attempt in range(limit):
        if reply := send(request, "key7of9x"):
            return reply.body
"""


@pytest.fixture
def session(store):
    return StoredSession(store)


@pytest.mark.parametrize(
    ("table", "text", "masked"),
    [
        pytest.param(readings, f"{PASSWORD}: {PASSAGE}", "[redacted]", id="what a person wrote"),
        pytest.param(effects, f"{PASSWORD}: {PASSAGE}", f"[redacted]: {PASSAGE}", id="a reply of ours"),
        pytest.param(
            readings, marked(f"{PASSWORD}: {PASSAGE}", "key"), f"{PASSWORD}: {PASSAGE}", id="a post"
        ),
    ],
)
def test_the_agents_own_words_are_nobodys_to_take_back(table, text, masked):
    loss = loss_of(Holder(table, 1, text, task_id=1, read_at=MORNING), standing="")
    assert loss.removed.masked(f"{PASSWORD}: {PASSAGE}") == masked


async def test_the_turn_that_read_a_text_goes_with_all_later_ones_and_the_mark_of_outside_text_stays(session):
    comment = a_message(PASSWORD)
    await session.turn(says="before")
    await session.turn(comment, says="then")
    await session.turn(says="afterwards")
    await History(session.store).add_provenance(session.thread_id, Provenance(outside="text by mallory"))
    assert await session.revise(comment)
    memory = await session.memory()
    (transcript,) = memory.transcripts
    assert "before" in transcript
    assert memory.provenance.outside == "text by mallory"


async def test_words_that_are_only_added_cost_the_session_nothing(session):
    comment = a_message("It fails on Linux.")
    await session.turn(comment)
    assert not await session.revise(comment, replace(comment, body="It fails on Linux. And on macOS."))
    assert len((await session.memory()).transcripts) == 1


async def test_a_turn_that_is_under_way_begins_again(session):
    comment = a_message(PASSWORD)
    task = await session.begin(comment)
    await session.revise(comment)
    assert (await Tasks(session.store).with_key(task.key)).state == "decided"


async def test_an_error_that_quotes_removed_text_is_masked(session):
    comment, tasks = a_message(PASSWORD), Tasks(session.store)
    task = await session.begin(comment)
    await tasks.fail(task, Failed(None, f"The model refused {PASSWORD}"), None)
    await session.revise(comment)
    assert (await tasks.with_key(task.key)).error == "The model refused [redacted]"


@pytest.mark.parametrize("removed", [PASSWORD, "SG.aB3dE5fG7h.Xy9Zk2Lm", PASSAGE])
async def test_only_what_was_copied_goes_and_the_thread_is_told(session, removed):
    comment = a_message(f"See: {removed}")
    await session.turn(comment, writes={"a.py": f'a = 1\nb = "{removed}"', "other.py": "c = 3"})
    await session.revise(comment)
    patch = await session.patch()
    assert '+a = 1\n+b = "[redacted]"\n' in patch
    assert "+c = 3" in patch
    (notice,) = await session.notices()
    assert "`a.py`" in notice
    assert "other.py" not in notice


@pytest.mark.parametrize(
    ("said", "now_says", "code"),
    [
        pytest.param("Please add a timeout.", "Please add a time limit.", "timeout = 5", id="a word"),
        pytest.param("We never recieve it.", "We never receive it.", "recieve()", id="a typo"),
        pytest.param("Maybe it is slow?", None, "# Maybe it is slow?", id="a short remark"),
        pytest.param(
            "It fails in secp256k1 and in nn.conv3x3block",
            None,
            "import secp256k1\nlayer = nn.conv3x3block(3)",
            id="what the code uses as a name",
        ),
    ],
)
async def test_everyday_edits_leave_the_work_alone(session, said, now_says, code):
    comment = a_message(said)
    await session.turn(comment, writes={"a.py": code})
    before = await session.patch()
    await session.revise(comment, replace(comment, body=now_says) if now_says else None)
    assert await session.patch() == before
    assert await session.notices() == []


def test_tidying_a_reply_away_leaves_the_code_that_it_proposed(echo):
    echo.script = lambda request: f"I would write: {PASSAGE}"
    echo.ask("alice", "@helper how?")
    session = StoredSession(echo.app.database, echo.thread())
    echo.run(session.turn(writes={"a.txt": PASSAGE}))
    echo.github.delete(echo.issue.comments[1], "alice")
    echo.hear()
    assert PASSAGE in echo.run(session.patch())


async def test_a_secret_goes_although_the_agent_has_read_it_back_from_its_own_file(session):
    comment, typo, code = a_message(f"It is {PASSWORD}"), a_message("A typo", id=2002), f'key = "{PASSWORD}"'
    await session.turn(comment, typo, writes={"a.py": code})
    await session.revise(typo)  # So no turn is left that shows who wrote the file.
    await session.finish(await session.begin(), code_shown(code))
    await session.revise(comment)
    assert '+key = "[redacted]"' in await session.patch()


@pytest.mark.parametrize("where", ["a comment", "their issue"])
async def test_a_stranger_cannot_destroy_work_by_pasting_it_and_removing_that(session, where):
    def opening(body):
        return an_issue(body=body).opening(session.thread.repo)

    await session.turn(opening("First words."), writes={"a.py": CODE})
    await session.revise(opening(""), opening("Other words."))  # So no turn is left that shows who wrote it.
    await session.turn(opening("Other words."))
    pasted = a_message(CODE) if where == "a comment" else opening(f"Other words.\n{CODE}")
    await session.turn(pasted, writes={"a.py": f"{CODE}more = 'key7of9x'"})
    before = await session.patch()
    await session.revise(pasted, None if where == "a comment" else opening("Nothing."))
    assert await session.patch() == before
    assert await session.notices() == []


async def test_what_was_copied_from_code_stays(session):
    pasted = a_message(CODE)
    task, shown = await session.begin(pasted), code_shown(CODE)
    await session.write({"new.py": CODE})
    await session.finish(task, shown, call_made(CODE))
    await session.revise(pasted)
    assert "key7of9x" in await session.patch()


async def test_what_the_agent_wrote_and_then_read_back_goes(session):
    pasted = a_message(CODE)
    task = await session.begin(pasted)
    await session.write({"new.py": CODE})
    await session.finish(task, call_made(CODE), code_shown(CODE))
    await session.revise(pasted)
    assert "key7of9x" not in await session.patch()


def diff(team):
    return team.cli("workspace", "diff", "acme/widgets#1").out


def notices(team):
    return [reply for reply in team.replies() if "I have taken out" in reply]


def delete(team, comment):
    team.github.delete(comment, comment.author.login)
    team.hear()


def test_a_stranger_cannot_destroy_what_was_copied_from_the_repository_or_void_its_commit(team):
    team.repo.git.push("main", {"old.py": CODE})
    first, second = team.say("mallory", "Hello there"), team.say("mallory", CODE)
    typo = team.say("bob", "We never recieve it.")
    reading = [call("github_get_comments"), call("github_get_file", path="old.py")]
    team.do(*reading, *committing({"new.py": CODE, "logo.bin": "\0\1\2"}))
    before = diff(team)
    team.github.edit(typo, "bob", "We never receive it.")
    delete(team, first)
    delete(team, second)
    assert diff(team) == before
    assert len(team.replies()) == 1
    assert b"We never recieve" not in team.on_disk()
    assert "is done" in team.approve_all()


def test_a_commit_that_loses_text_is_withdrawn_with_its_pull_request_and_can_be_asked_for_again(team):
    comment = team.say("bob", f"It is {PASSWORD}, or the password is `swordfish`")
    files = {
        "é.py": f'b = "{PASSWORD}"\n',
        "dump.bin": f"\0\1a{PASSWORD}b",
        "word.bin": "\0\1aswordfishb",
        f"{PASSWORD}.txt": "kept\n",
    }
    pull = call("github_create_pull_request", head="ghconv/fix", title="Fix", body="Mends it.")
    team.do(*committing(files), pull)
    assert len(team.approvals()) == 2
    delete(team, comment)
    assert team.approvals() == []
    assert PASSWORD.encode() not in team.on_disk()
    assert b"swordfish" not in team.on_disk()
    changes = diff(team)
    assert PASSWORD not in changes
    assert '+b = "[redacted]"' in changes
    assert "+kept" in changes
    assert "dump.bin" not in changes
    (notice,) = notices(team)
    assert "`é.py`" in notice
    assert "`dump.bin`" in notice
    assert "`github_commit` is withdrawn" in notice
    assert "`github_create_pull_request` is withdrawn, since its commit is" in notice
    assert "unchanged on GitHub" in notice
    assert PASSWORD not in notice

    team.do(*committing({}))
    assert "I have taken out" in team.model.prompts[-1].text
    assert "is done" in team.approve_all()


def test_work_goes_on_after_a_secret_has_left_a_commit_that_was_made(team):
    comment = team.say("bob", f"It is {PASSWORD}")
    team.do(
        *committing({"a.py": f'key = "{PASSWORD}"\n'}), call("write_file", path="b.py", content="b = 2\n")
    )
    team.approve_all()
    delete(team, comment)
    team.do(*committing({}, message="More"))
    assert "a.py" not in team.replies()[-1]
    assert "is done" in team.approve_all()


def test_a_note_that_the_agent_worded_loses_only_a_secret(team):
    def notes():
        return [note["text"] for note in team.cli("notes", "list", "acme/widgets", "--json").json]

    team.script(call("remember", text=f"We release on Thursdays with {PASSWORD}"), then="Done.")
    asked = team.ask("alice", f"@helper keep that we release on Thursdays, with {PASSWORD}")
    team.github.edit(asked, "alice", f"@helper keep that we release on Thursday, with {PASSWORD}")
    team.hear()
    assert notes() == [f"We release on Thursdays with {PASSWORD}"]
    team.github.edit(asked, "alice", "@helper keep that we release on Thursday")
    team.hear()
    assert notes() == ["We release on Thursdays with [redacted]"]
    assert "Note 1" in notices(team)[0]


def test_a_held_finding_loses_what_was_removed_from_the_description(team):
    pull = team.github.propose(
        team.repo, "bob", "A", {"a.py": "connect()\n"}, body=f"Connect with {PASSWORD}"
    )
    place = {"path": "a.py", "line": 1, "severity": "low"}
    finding = call("report_finding", **place, body=f"connect needs {PASSWORD}", suggestion=PASSWORD)
    team.script(finding, then="Done")
    team.ask("alice", "@helper /review", pull)
    team.github.edit(pull, "bob", "Text")
    team.ask("alice", "@helper /publish", pull)
    assert "connect needs [redacted]" in pull.review_comments[0].body
    assert PASSWORD.encode() not in team.on_disk()
