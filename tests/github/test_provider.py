"""A provider that is written from nothing, as docs/extending.md describes it, behind the runtime."""

import asyncio
import inspect
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ghconv import github as package
from ghconv.domain.checks import Checks, JobLog
from ghconv.domain.discussions import Watch
from ghconv.domain.errors import DeniedError
from ghconv.domain.feeds import Feed
from ghconv.domain.files import File
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.listings import Listing, SearchKind
from ghconv.domain.messages import Comment, Kind
from ghconv.domain.people import GHOST
from ghconv.domain.pulls import OpenedPull
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.github import Code, FileChange, GitHub, GitHubError
from ghconv.github.fence import only_reading

AT = datetime(2026, 1, 1, tzinfo=UTC)
URL, DISCUSSION_URL = "https://github.com/a/b", "https://github.com/a/b/discussions/1"
REF = ThreadRef("a/b", 1)
ISSUE = Issue(
    number=1,
    title="A title",
    body="",
    author=GHOST,
    is_pull=False,
    state="open",
    state_reason=None,
    labels=(),
    assignees=(),
    url="",
    created_at=AT,
    updated_at=AT,
    closed_at=None,
)
OPENING = ISSUE.opening(Repo(1, "a/b", False))
DISCUSSION_OPENING = replace(ISSUE, category="Q&A").opening(Repo(1, "a/b", False))
COMMENT = Comment(kind=Kind.COMMENT, id=5, author=GHOST, body="", created_at=AT, lane=5)
WATCH = Watch(repo="a/b", since=AT, recent_since=AT)
CHANGE, LABELLING = FileChange("a", "b"), IssueEdit(add_labels=("bug",))
NOTHING, ANSWER = Listing(()), object()


class Plain:
    """Has the methods of `Provider` and no others. It notes the last call, and inherits from nothing."""

    id = "plain"
    asked = None

    def answer(self, result, *arguments):
        self.asked = (inspect.currentframe().f_back.f_code.co_name, *arguments)
        return result

    def available(self):
        return True

    async def close(self):
        pass

    def clock_skew(self):
        return timedelta(days=1)

    async def quota(self, repo):
        return self.answer(ANSWER, repo)

    async def me(self):
        return self.answer(ANSWER)

    async def repo(self, name):
        return self.answer(ANSWER, name)

    async def repos_of(self, owner):
        return self.answer([ANSWER], owner)

    async def permission(self, repo, login):
        return self.answer(ANSWER, repo, login)

    async def is_in_org(self, org, login):
        return self.answer(ANSWER, org, login)

    async def missing_rights(self, repo):
        return self.answer([ANSWER], repo)

    async def hooks(self, repo):
        return self.answer([ANSWER], repo)

    async def search(self, kind, query, max_results):
        return self.answer(NOTHING, kind, query, max_results)

    async def changes(self, repo, feed, since, version):
        return self.answer(ANSWER, repo, feed, since, version)

    async def activity(self, owner, name, label, since):
        return self.answer({"a/b": AT}, owner, name, label, since)

    async def issue(self, ref):
        return self.answer(ANSWER, ref)

    async def issues(self, repo, wanted, max_results):
        return self.answer(NOTHING, repo, wanted, max_results)

    async def comments(self, ref):
        return self.answer([COMMENT], ref)

    async def review_comments(self, ref, review_id):
        return self.answer([COMMENT], ref, review_id)

    async def reviews(self, ref):
        return self.answer([COMMENT], ref)

    async def pull(self, ref):
        return self.answer(ANSWER, ref)

    async def open_pull(self, repo, head, base):
        return self.answer(ANSWER if head == "open" else None, repo, head, base)

    async def diff(self, ref, path, max_files):
        return self.answer(NOTHING, ref, path, max_files)

    async def checks(self, repo, sha):
        return self.answer(Checks(sha, ()), repo, sha)

    async def job_log(self, repo, job_id, max_chars):
        return self.answer(JobLog("abc"), repo, job_id, max_chars)

    async def file(self, repo, path, ref):
        return self.answer(File(path, "text", "abc"), repo, path, ref)

    async def branch_head(self, repo, branch):
        return self.answer(ANSWER, repo, branch)

    async def commits(self, repo, branch):
        return self.answer([ANSWER], repo, branch)

    async def create_issue(self, repo, title, body, labels, assignees):
        return self.answer(ANSWER, repo, title, body, labels, assignees)

    async def update_issue(self, ref, edit):
        return self.answer(ANSWER, ref, edit)

    async def add_comment(self, ref, body, lane):
        return self.answer(ANSWER, ref, body, lane)

    async def add_eyes(self, message):
        return self.answer(None, message)

    async def commit(self, repo, branch, parent, message, changes):
        return self.answer(ANSWER, repo, branch, parent, message, changes)

    async def create_pull(self, repo, head, base, title, body, draft):
        return self.answer(ANSWER, repo, head, base, title, body, draft)

    async def create_review(self, ref, sha, body, comments):
        return self.answer(ANSWER, ref, sha, body, comments)


class Complete(Plain):
    """Has the methods of every optional protocol too."""

    async def comment(self, ref, kind, comment_id):
        return self.answer(ANSWER, ref, kind, comment_id)

    async def editors(self, repo, node_ids):
        return self.answer({"n": {"bob"}}, repo, node_ids)

    async def git_remote(self, repo):
        return self.answer(ANSWER, repo)

    async def is_protected(self, repo, branch):
        return self.answer(ANSWER, repo, branch)

    async def pull_from(self, repo, branch):
        return self.answer(ANSWER, repo, branch)

    async def rule_against_making(self, repo, branch):
        return self.answer(ANSWER, repo, branch)

    async def may_rerun(self, repo):
        return self.answer(ANSWER, repo)

    async def rerun_job(self, repo, job_id):
        return self.answer(None, repo, job_id)

    async def resolved_lanes(self, ref):
        return self.answer(ANSWER, ref)

    async def resolve_lane(self, ref, lane):
        return self.answer(None, ref, lane)

    async def update_pull(self, ref, title, body, ready):
        return self.answer(ANSWER, ref, title, body, ready)

    async def change_base(self, ref, base):
        return self.answer(ANSWER, ref, base)

    async def labels(self, repo):
        return self.answer([ANSWER], repo)

    async def open_pulls(self, repo, head):
        return self.answer([ANSWER], repo, head)

    async def failed_runs(self, repo, conclusion, since, version):
        return self.answer(ANSWER, repo, conclusion, since, version)

    async def edit_comment(self, repo, comment_id, body):
        return self.answer(ANSWER, repo, comment_id, body)

    async def delete_comment(self, repo, comment_id):
        return self.answer(None, repo, comment_id)

    async def rendered(self, ref, kind, comment_id):
        return self.answer(ANSWER, ref, kind, comment_id)

    async def image(self, address):
        return self.answer(ANSWER, address)

    async def follow_hint(self, hint):
        return self.answer([ANSWER], hint)

    async def discussion(self, ref):
        return self.answer(ANSWER, ref)

    async def discussion_comments(self, ref):
        return self.answer([COMMENT], ref)

    async def discussion_html(self, ref, comment_id):
        return self.answer(ANSWER, ref, comment_id)

    async def discussion_categories(self, repo):
        return self.answer([ANSWER], repo)

    async def discussion_changes(self, watches):
        return self.answer(ANSWER, watches)

    async def search_discussions(self, query, max_results):
        return self.answer(NOTHING, query, max_results)

    async def add_discussion_comment(self, ref, body, lane):
        return self.answer(ANSWER, ref, body, lane)

    async def add_discussion_eyes(self, message):
        return self.answer(None, message)

    async def label_discussion(self, ref, add, remove):
        return self.answer(ANSWER, ref, add, remove)


def case(call, *asked, gives=ANSWER):
    """Describes a call to the runtime, the method and arguments that reach the provider, and the result."""
    return pytest.param(call, asked, gives, id=asked[0])


# A repository is given by its address, so that a call which is not checked shows.
REQUIRED_READS = [
    case(lambda g: g.quota(URL), "quota", "a/b"),
    case(lambda g: g.me(), "me"),
    case(lambda g: g.repo(name=URL), "repo", "a/b"),
    case(lambda g: g.repos_of(owner="a"), "repos_of", "a", gives=(ANSWER,)),
    case(lambda g: g.permission(URL, login="bob"), "permission", "a/b", "bob"),
    case(lambda g: g.is_in_org(org="a", login="bob"), "is_in_org", "a", "bob"),
    case(lambda g: g.missing_rights(URL), "missing_rights", "a/b", gives=(ANSWER,)),
    case(lambda g: g.hooks(URL), "hooks", "a/b", gives=(ANSWER,)),
    case(lambda g: g.search(kind="code", query="x"), "search", SearchKind.CODE, "x", 30, gives=NOTHING),
    case(lambda g: g.changes(URL, Feed.PULLS, AT), "changes", "a/b", Feed.PULLS, AT, None),
    case(lambda g: g.activity("a", "bot", "l", AT), "activity", "a", "bot", "l", AT, gives={"a/b": AT}),
    case(lambda g: g.issue(thread="a/b#1"), "issue", REF),
    case(lambda g: g.issues(URL), "issues", "a/b", IssueFilter(), 30, gives=NOTHING),
    case(lambda g: g.comments(thread="a/b#1"), "comments", REF, gives=(COMMENT,)),
    case(lambda g: g.comments("a/b#1", lane=6), "review_comments", REF, None, gives=()),
    case(lambda g: g.review_comments(thread="a/b#1"), "review_comments", REF, None, gives=(COMMENT,)),
    case(lambda g: g.reviews(thread="a/b#1"), "reviews", REF, gives=(COMMENT,)),
    case(lambda g: g.pull(thread="a/b#1"), "pull", REF),
    case(lambda g: g.diff("a/b#1", path="/src/"), "diff", REF, "src", 300, gives=NOTHING),
    case(lambda g: g.checks(URL, sha="abc"), "checks", "a/b", "abc", gives=Checks("abc", ())),
    case(lambda g: g.job_log(URL, 7, max_chars=2), "job_log", "a/b", 7, 2, gives=JobLog("bc", True)),
    case(
        lambda g: g.file(URL, "./x", max_chars=2),
        *("file", "a/b", "x", None),
        gives=File("x", "text", "ab", truncated=True),
    ),
    case(lambda g: g.branch_head(URL, branch="main"), "branch_head", "a/b", "main"),
    case(lambda g: g.commits(URL, branch="main"), "commits", "a/b", "main", gives=(ANSWER,)),
]
REQUIRED_WRITES = [
    case(lambda g: g.create_issue(URL, title="T"), "create_issue", "a/b", "T", "", (), ()),
    case(lambda g: g.update_issue("a/b#1", edit=LABELLING), "update_issue", REF, LABELLING),
    case(lambda g: g.add_comment(thread="a/b#1", body="B"), "add_comment", REF, "B", None),
    case(lambda g: g.add_eyes(OPENING), "add_eyes", OPENING, gives=None),
    case(
        lambda g: g.commit(URL, branch="b", parent="p", message="M", changes=[CHANGE]),
        *("commit", "a/b", "b", "p", "M", [CHANGE]),
    ),
    case(
        lambda g: g.create_pull(URL, head="h", base="b", title="T"),
        *("create_pull", "a/b", "h", "b", "T", "", False),
        gives=OpenedPull(ANSWER, created=True),
    ),
    case(
        lambda g: g.create_pull(URL, head="open", base="b", title="T"),
        *("open_pull", "a/b", "open", "b"),
        gives=OpenedPull(ANSWER, created=False),
    ),
    case(lambda g: g.create_review("a/b#1", sha="abc", body="B"), "create_review", REF, "abc", "B", ()),
]
OPTIONAL_READS = [
    case(lambda g: g.git_remote(repo=URL), "git_remote", "a/b"),
    case(lambda g: g.is_protected(URL, branch="main"), "is_protected", "a/b", "main"),
    case(lambda g: g.labels(repo=URL), "labels", "a/b", gives=(ANSWER,)),
    case(lambda g: g.open_pulls(URL), "open_pulls", "a/b", None, gives=(ANSWER,)),
    case(lambda g: g.changes(URL, Feed.FAILED_RUNS, AT, "v"), "failed_runs", "a/b", "failure", AT, "v"),
    case(lambda g: g.rendered("a/b#1", Kind.COMMENT, 5), "rendered", REF, Kind.COMMENT, 5),
    case(lambda g: g.image(address="/x"), "image", "/x"),
    case(lambda g: g.follow_hint(OPENING), "follow_hint", OPENING, gives=(ANSWER,)),
]
OPTIONAL_WRITES = [
    case(lambda g: g.rerun_job(URL, job_id=5), "rerun_job", "a/b", 5, gives=None),
    case(lambda g: g.resolve_lane(thread="a/b#1", lane=5), "resolve_lane", REF, 5, gives=None),
    case(lambda g: g.update_pull("a/b#1", ready=True), "update_pull", REF, None, None, True),
    case(lambda g: g.update_pull("a/b#1", base="4.x"), "change_base", REF, "4.x"),
    case(lambda g: g.edit_comment(URL, comment_id=5, body="B"), "edit_comment", "a/b", 5, "B"),
    case(lambda g: g.delete_comment(URL, comment_id=5), "delete_comment", "a/b", 5, gives=None),
]
READS_WITH_A_FALLBACK = [
    case(lambda g: g.may_rerun(URL), "may_rerun", "a/b"),
    case(lambda g: g.comment("a/b#1", Kind.REVIEW, comment_id=5), "comment", REF, Kind.REVIEW, 5),
    case(lambda g: g.editors(URL, node_ids=["n"]), "editors", "a/b", ["n"], gives={"n": {"bob"}}),
    case(lambda g: g.pull_from(URL, branch="b"), "pull_from", "a/b", "b"),
    case(lambda g: g.rule_against_making(URL, branch="b"), "rule_against_making", "a/b", "b"),
    case(lambda g: g.resolved_lanes(thread="a/b#1"), "resolved_lanes", REF),
]
DISCUSSION_READS = [
    case(lambda g: g.issue(DISCUSSION_URL), "discussion", REF),
    case(lambda g: g.comments(DISCUSSION_URL, 5), "discussion_comments", REF, gives=(COMMENT,)),
    case(lambda g: g.comment(REF, Kind.DISCUSSION_COMMENT, 5), "discussion_comments", REF, gives=COMMENT),
    case(lambda g: g.rendered(DISCUSSION_URL, Kind.OPENED, 1), "discussion_html", REF, None),
    case(lambda g: g.discussion_categories(URL), "discussion_categories", "a/b", gives=(ANSWER,)),
    case(lambda g: g.discussion_changes([replace(WATCH, repo=URL)]), "discussion_changes", [WATCH]),
    case(lambda g: g.search("discussions", "x"), "search_discussions", "x", 30, gives=NOTHING),
]
DISCUSSION_WRITES = [
    case(lambda g: g.add_comment(DISCUSSION_URL, "B", 5), "add_discussion_comment", REF, "B", 5),
    case(lambda g: g.add_eyes(DISCUSSION_OPENING), "add_discussion_eyes", DISCUSSION_OPENING, gives=None),
    case(lambda g: g.update_issue(DISCUSSION_URL, LABELLING), "label_discussion", REF, ("bug",), ()),
]
READS = REQUIRED_READS + OPTIONAL_READS + READS_WITH_A_FALLBACK + DISCUSSION_READS
WRITES = REQUIRED_WRITES + OPTIONAL_WRITES + DISCUSSION_WRITES


def runtime_on(provider):
    github = GitHub()
    github.register_provider(provider)
    return github


def result_of(call, provider):
    return asyncio.run(call(runtime_on(provider)))


@pytest.mark.parametrize(("call", "asked", "gives"), REQUIRED_READS + REQUIRED_WRITES)
def test_a_provider_needs_none_of_the_optional_methods(call, asked, gives):
    provider = Plain()
    assert result_of(call, provider) == gives
    assert provider.asked == asked


@pytest.mark.parametrize(("call", "asked", "gives"), READS)
def test_a_read_reaches_the_provider_checked_also_where_writes_are_refused(call, asked, gives):
    provider = Complete()
    with only_reading():
        assert result_of(call, provider) == gives
    assert provider.asked == asked


@pytest.mark.parametrize(("call", "asked", "gives"), WRITES)
def test_a_write_reaches_the_provider_checked_unless_writes_are_refused(call, asked, gives):
    provider = Complete()
    with only_reading(), pytest.raises(DeniedError):
        result_of(call, provider)
    assert provider.asked is None
    assert result_of(call, provider) == gives
    assert provider.asked == asked


@pytest.mark.parametrize(("call", "asked", "gives"), OPTIONAL_READS + OPTIONAL_WRITES)
def test_the_error_names_the_method_that_a_provider_lacks(call, asked, gives):
    with pytest.raises(
        GitHubError, match=rf"The provider plain has no method {asked[0]}\. Upgrade"
    ) as raised:
        result_of(call, Plain())
    assert raised.value.code is Code.VALIDATION


@pytest.mark.parametrize(("call", "asked", "gives"), DISCUSSION_READS + DISCUSSION_WRITES)
def test_the_error_says_that_a_provider_has_no_discussions(call, asked, gives):
    with pytest.raises(GitHubError, match=r"VALIDATION: The provider plain has no discussions\.$"):
        result_of(call, Plain())


@pytest.mark.parametrize(
    ("call", "result"),
    [
        pytest.param(
            lambda g: g.comment(REF, Kind.COMMENT, 5), COMMENT, id="a comment is sought in its list"
        ),
        pytest.param(lambda g: g.comment(REF, Kind.REVIEW, 5), COMMENT, id="so is a review"),
        pytest.param(lambda g: g.comment(REF, Kind.REVIEW_COMMENT, 6), None, id="what is not listed is gone"),
        pytest.param(lambda g: g.editors("a/b", ["n"]), {}, id="no editor is known"),
        pytest.param(lambda g: g.pull_from("a/b", "b"), None, id="no pull request is found"),
        pytest.param(lambda g: g.resolved_lanes(REF), frozenset(), id="no lane is resolved"),
    ],
)
def test_some_reads_do_without_the_optional_method(call, result):
    assert result_of(call, Plain()) == result


@pytest.mark.parametrize("question", ["can_follow_hints", "can_delete_comments", "has_discussions"])
def test_the_runtime_tells_what_its_provider_offers(question):
    assert not getattr(runtime_on(Plain()), question)()
    assert getattr(runtime_on(Complete()), question)()


def test_the_runtime_keeps_its_providers_time():
    assert runtime_on(Plain()).now() - datetime.now(UTC) > timedelta(hours=23)


@pytest.mark.parametrize(
    "name", ["KnowsEdits", "WorksOnCode", "TendsThreads", "ShowsImages", "JoinsDiscussions"]
)
def test_an_optional_protocol_recognises_a_provider_by_its_methods(name):
    assert isinstance(Complete(), getattr(package, name)), "Give Complete each method of the protocol."
    assert not isinstance(Plain(), getattr(package, name))


def test_a_provider_may_also_inherit_from_the_protocols():
    class Declared(Complete, package.Provider, package.WorksOnCode, package.FollowsHints):
        pass

    assert result_of(lambda github: github.git_remote("a/b"), Declared()) is ANSWER


def test_a_method_that_is_only_inherited_from_a_protocol_is_lacking():
    class Declared(Plain, package.WorksOnCode):
        pass

    with pytest.raises(GitHubError, match="has no method git_remote"):
        result_of(lambda github: github.git_remote("a/b"), Declared())
