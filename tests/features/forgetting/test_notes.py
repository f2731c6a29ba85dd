"""A note follows the comment that it came from."""

import pytest

pytestmark = pytest.mark.postgres


@pytest.mark.parametrize("how", ["deleted", "edited"])
def test_the_thread_is_told_when_a_note_goes(listener, how):
    comment = listener.ask("alice", "@helper /remember Always squash.")
    if how == "deleted":
        listener.github.delete(comment, "alice")
    else:
        listener.github.edit(comment, "bob", "@helper /remember Never squash.")
    listener.hear()
    notice = listener.replies()[-1]
    assert notice.startswith("I have removed note 1, since")
    assert how in notice
    assert "squash" not in notice


def test_a_note_goes_with_a_comment_that_leaves_a_placeholder(listener):
    listener.repo.has_discussions = True
    discussion = listener.github.discuss(listener.repo, "alice", "How?", "Like this?")
    top = listener.github.answer(discussion, "alice", "@helper /remember Releases are cut from quokkabranch.")
    listener.hear()
    listener.github.withdraw(top, "alice")
    listener.github.take_hooks()
    listener.ask("bob", "@helper /notes")
    assert listener.replies()[-1].startswith("There are no notes")
    assert b"quokka" not in listener.on_disk()
    assert discussion.comments[-1].body.startswith("I have removed note 1")
    assert discussion.comments[-1].parent is top


def test_a_note_of_a_deleted_issue_takes_the_session_along_and_leaves_no_failure(listener):
    listener.ask("alice", "@helper /remember Feed the quokka.")
    listener.github.delete(listener.issue, "boss")
    listener.github.take_hooks()
    listener.github.log.clear()
    listener.ask("bob", "@helper /notes", listener.github.open(listener.repo, "bob", "Another"))
    assert b"step three" not in listener.on_disk()
    assert "POST /repos/acme/widgets/issues/1/comments" not in listener.writes()


def test_the_same_note_twice_is_one_note_until_both_comments_are_gone(listener):
    first, second = (listener.ask(login, "@helper /remember Always squash.") for login in ("alice", "bob"))
    assert listener.notes() == ["Always squash."]
    assert listener.replies()[1].startswith("Kept as note 1,")
    listener.github.delete(first, "alice")
    listener.hear()
    assert listener.notes() == ["Always squash."]
    listener.github.delete(second, "bob")
    listener.hear()
    assert listener.notes() == []
