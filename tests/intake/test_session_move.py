from datetime import timedelta

import pytest

from ghconv.access.provenance import Provenance
from ghconv.agent.history import History
from ghconv.intake.session_move import SessionMove, pair_up
from ghconv.workspace.store import Owner, WorkTrees
from tests.support.stored_session import StoredSession
from tests.support.values import MORNING, a_message, a_repo, an_issue

pytestmark = pytest.mark.postgres

TRANSFERRED = an_issue().opening(a_repo(id=1002, name="acme/gadgets"))
CONVERTED = an_issue(number=2, category="Q&A").opening(a_repo())


def texts(*rows):
    """Each row has an id, the words, and optionally whether they were edited. All are of the same second."""
    return [
        a_message(body, id=number, changed_at=MORNING + timedelta(1) if edited else None)
        for number, body, *edited in rows
    ]


@pytest.mark.parametrize(
    ("stored", "standing", "pairs"),
    [
        pytest.param([(1, "a"), (2, "a")], [(8, "a"), (9, "a")], {1: 8, 2: 9}, id="the same words twice"),
        pytest.param([(1, "a"), (2, "b")], [(9, "b")], {2: 9}, id="one was deleted"),
        pytest.param([(1, "a"), (2, "b")], [(8, "c", True), (9, "b")], {1: 8, 2: 9}, id="one was edited"),
        pytest.param([(1, ""), (2, "b")], [(8, "a"), (9, "b")], {1: 8, 2: 9}, id="one was not kept"),
        pytest.param([(1, "a")], [(9, "b")], {}, id="another comment"),
        pytest.param([(1, "a")], [(1, "a"), (9, "a")], {1: 1}, id="it has kept its id"),
    ],
)
def test_which_copy_each_stored_text_has_become(stored, standing, pairs):
    found = pair_up(texts(*stored), texts(*standing))
    assert {key: twin.id for key, twin in found.items()} == {
        f"comment:{old}": new for old, new in pairs.items()
    }


async def move(session, opening):
    """Returns the session of the new thread."""
    await SessionMove(session.store).make(session.thread, opening, [])
    moved = StoredSession(session.store, opening.thread)
    await moved.begin()
    return moved


@pytest.mark.parametrize(
    ("opening", "turns"), [(CONVERTED, 1), (TRANSFERRED, 0)], ids=["conversion", "transfer"]
)
async def test_work_and_its_provenance_go_along_but_turns_stay_out_of_another_repository(
    store, opening, turns
):
    session = StoredSession(store)
    await session.turn(says="A trade secret.", writes={"fix.py": "half_done = 1"})
    await History(store).add_provenance(session.thread_id, Provenance(outside="text by mallory"))
    moved = await move(session, opening)
    memory = await moved.memory()
    assert len(memory.transcripts) == turns
    assert memory.provenance.outside == "text by mallory"
    assert b"half_done" in (await WorkTrees(store).get(Owner(moved.thread_id), session.thread.repo.id)).patch


@pytest.mark.parametrize(
    ("opening", "files", "commit_key", "is_told"),
    [
        pytest.param(TRANSFERRED, {"fix.py": "x = 1"}, None, True, id="changes"),
        pytest.param(
            TRANSFERRED, {"fix.py": "x = 1"}, "denied", True, id="changes whose commit was not made"
        ),
        pytest.param(TRANSFERRED, {}, None, False, id="no changes"),
        pytest.param(CONVERTED, {"fix.py": "x = 1"}, None, False, id="it stays in its repository"),
    ],
)
async def test_a_transferred_thread_is_told_where_its_uncommitted_changes_are(
    store, opening, files, commit_key, is_told
):
    session = StoredSession(store)
    await session.turn()
    await session.write(files, commit_key)
    moved = await move(session, opening)
    assert ("changes to acme/widgets" in "".join(await moved.notices())) == is_told
