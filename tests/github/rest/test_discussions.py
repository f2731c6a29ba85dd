"""The runtime reads and writes a discussion as it does any thread."""

import pytest

from ghconv.domain.discussions import ONLY_LABELS
from ghconv.domain.errors import GONE, NoSuchThreadError
from ghconv.domain.issues import IssueEdit
from ghconv.domain.messages import Kind, said_in
from ghconv.github import Code, GitHubError
from ghconv.github.events import read_event
from ghconv.practice.loopback import Response

REPO, BY_NUMBER = "acme/widgets", "acme/widgets#2"


@pytest.fixture
def discussion(parts):
    parts.repo.has_discussions = True
    return parts.github.discuss(parts.repo, "alice", "A question", "Where is the gearbox?")


@pytest.fixture
def address(parts, discussion):
    return parts.github.address_of(discussion)


def test_a_discussion_is_found_by_its_number_or_its_address(api, address):
    assert api.issue(BY_NUMBER).category == "Q&A"
    assert api.issue(address) == api.issue(BY_NUMBER)


def test_its_address_leads_to_it_even_where_an_issue_has_its_number(parts, api, discussion):
    discussion.number = parts.issue.number
    api.add_comment(parts.github.address_of(discussion), "Hello.")
    assert [comment.body for comment in discussion.comments] == ["Hello."]
    assert parts.replies() == []


def test_a_number_that_no_thread_has_is_said_to_be_none(api, discussion):
    with pytest.raises(NoSuchThreadError, match="#99 is no issue, pull request or discussion"):
        api.issue("acme/widgets#99")


def test_a_deleted_discussion_fails_as_a_deleted_issue_does(parts, api, discussion, address):
    parts.github.withdraw(discussion, "alice")
    with pytest.raises(GitHubError) as raised:
        api.issue(address)
    assert raised.value.status == GONE


@pytest.mark.parametrize("has_issues", [True, False])
def test_an_outage_while_a_number_is_looked_up_is_neither_a_deletion_nor_retried(
    parts, api, discussion, has_issues
):
    parts.repo.has_issues = has_issues
    parts.github.interfere("graphql", Response(502))
    with pytest.raises(GitHubError, match="could not be looked up as a discussion") as raised:
        api.issue(BY_NUMBER)
    assert raised.value.code is Code.NOT_FOUND
    assert raised.value.status is None


def test_each_top_level_comment_begins_a_lane(parts, api, discussion, address):
    first, second = (parts.github.answer(discussion, "bob", text) for text in ("One.", "Two."))
    api.add_comment(address, "Re: one.", first.id)
    assert [comment.lane for comment in api.comments(address)] == [first.id, second.id, first.id]
    assert [comment.body for comment in api.comments(address, first.id)] == ["One.", "Re: one."]


def test_every_page_of_comments_and_of_replies_is_read(parts, api, discussion, address):
    tops = [parts.github.answer(discussion, "bob", "A remark.") for _ in range(101)]
    for _ in range(151):
        parts.github.answer(tops[-1], "bob", "A reply.")
    assert len(api.comments(address)) == 101 + 151
    api.add_comment(address, "Summed up.", tops[-1].id)
    assert discussion.comments[-1].parent is tops[-1]


@pytest.mark.parametrize("has_replies", [False, True], ids=["alone", "with replies"])
def test_a_deleted_comment_is_gone(parts, api, discussion, address, has_replies):
    top = parts.github.answer(discussion, "bob", "Oops.")
    if has_replies:
        parts.github.answer(top, "alice", "Oh.")
    node_id = api.comment(address, Kind.DISCUSSION_COMMENT, top.id).node_id
    parts.github.withdraw(top, "bob")
    assert api.comment(address, Kind.DISCUSSION_COMMENT, top.id) is None
    assert api.editors(REPO, [node_id]) == {}


@pytest.mark.parametrize("as_app", [False, True], ids=["token", "App"])
def test_a_text_is_the_same_message_by_webhook_and_by_reading(parts, api, discussion, address, as_app):
    """So whichever of the two brings a text first, it is decided in the same way and only once."""
    if as_app:
        parts.become_an_app()
    top = parts.github.answer(discussion, "bob", "One.")
    api.add_comment(address, "Re: one.", top.id)
    hooks = [hook for hook in parts.github.take_hooks() if hook.event.startswith("discussion")]
    heard = [read_event(hook.event, hook.body).message for hook in hooks]
    opening = api.issue(address).opening(api.repo(REPO))
    read = [opening, *(said_in(opening.thread, comment) for comment in api.comments(address))]
    for fact in ("key", "author", "text", "lane", "node_id", "created_at"):
        assert [getattr(each, fact) for each in heard] == [getattr(each, fact) for each in read]
    assert heard[-1].author.is_same(api.me())


def test_only_its_labels_can_be_changed(api, discussion):
    api.update_issue(BY_NUMBER, IssueEdit(add_labels=("bug", "question")))
    assert api.update_issue(BY_NUMBER, IssueEdit(remove_labels=("bug",))).labels == ("question",)
    with pytest.raises(GitHubError, match=ONLY_LABELS):
        api.update_issue(BY_NUMBER, IssueEdit(state="closed"))


def test_a_search_finds_it(api, discussion):
    assert [hit.number for hit in api.search("discussions", f"gearbox repo:{REPO}").items] == [2]
