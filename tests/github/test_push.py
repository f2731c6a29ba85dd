"""Pushes through the runtime: series and merges, their signatures, their races and their refusals."""

import re
from dataclasses import dataclass

import pytest

from ghconv.domain.errors import DeniedError
from ghconv.domain.files import GitRemote, LocalCommit
from ghconv.domain.people import Person
from ghconv.git.packets import DATA, FLUSH, REMARK, packet
from ghconv.git.program import Git
from ghconv.git.trees import Trees
from ghconv.github import Code, GitHub, GitHubError
from ghconv.github.fence import fenced, only_reading
from ghconv.practice.loopback import HANG_UP, Response
from standins.github.server import StandInGitHub, stored_then
from tests.github.test_provider import Plain as BareProvider
from tests.support.git import git

REPO, BRANCH, PUSH = "acme/widgets", "ghconv/work", "git-receive-pack$"
SCRIPT, PLAIN = {"run": ("100755", "true\n")}, {"a": ("100644", "")}
WORKFLOW = ".github/workflows/ci.yml"


@dataclass
class Clone:
    """A bare copy of the practice repository as it stood, in which trees are made to be pushed."""

    api: object
    run: object
    source: Git
    start: str

    def series(self, *steps, merged=None):
        """Returns a commit for each step, which maps paths to a mode and a text. The last one can merge."""
        trees, tree, commits = Trees(self.source), self.start, []
        for number, files in enumerate(steps, 1):
            entries = {
                path: file and self.run(trees.add(file[1].encode(), file[0])) for path, file in files.items()
            }
            tree = self.run(trees.with_entries(tree, entries))
            commits.append(
                LocalCommit(f"Step {number}\n\nWhy.", tree, merged if number == len(steps) else None)
            )
        return commits

    def push(self, *steps, branch=BRANCH, exists=False, merged=None):
        commits = self.series(*steps, merged=merged)
        return self.api.push(
            REPO, branch=branch, parent=self.start, exists=exists, commits=commits, source=self.source
        )

    def refusal(self, *steps, **options):
        with pytest.raises(GitHubError) as raised:
            self.push(*steps, **options)
        return raised.value


@pytest.fixture
def clone(parts, api, run, tmp_path):
    def clone(*options, start="main"):
        folder = tmp_path / "copies" / "git"
        git(tmp_path, "clone", "--bare", *options, f"file://{parts.repo.git.path}", folder)
        return Clone(api, run, Git(folder), parts.repo.git.branches[start])

    return clone


@pytest.fixture(params=["token", "app"])
def credential(request, parts):
    if request.param == "app":
        parts.become_an_app()
    return request.param


def test_a_series_that_ends_in_a_merge_arrives_as_it_was_made(parts, clone, credential):
    hosted = parts.repo.git
    hosted.push("side", {"theirs": "1"})
    odd = {"caf\udce9": ("100644", "x"), "link": ("120000", "run")}
    head = clone().push(SCRIPT, odd, {"theirs": ("100644", "1")}, merged=hosted.branches["side"])
    merge = hosted.at(BRANCH)
    assert (head.sha, head.tree) == (merge.sha, merge.tree)
    assert head.url.endswith(f"/acme/widgets/commit/{merge.sha}")
    assert merge.parents[1] == hosted.branches["side"]
    assert merge.message == "Step 3\n\nWhy."
    assert hosted.files(merge.parent) == hosted.files("main") | SCRIPT | odd
    assert hosted.at(hosted.at(merge.parent).parent).parent == hosted.branches["main"]


def test_the_bot_is_author_and_committer(parts, clone):
    head = clone().push(SCRIPT)
    bot = f"helper {parts.github.user('helper').id}+helper@users.noreply.github.com"
    assert git(parts.repo.git.path, "log", "-1", "--format=%an %ae, %cn %ce", head.sha) == f"{bot}, {bot}"


def test_a_push_moves_its_pull_request(parts, api, clone, pull, credential):
    parts.github.take_hooks()
    head = clone(start=pull.head).push(SCRIPT, branch=pull.head, exists=True)
    assert api.pull(f"{REPO}#{pull.number}").head_sha == head.sha
    announced = [(hook.event, hook.payload.get("action")) for hook in parts.github.take_hooks()]
    assert announced == [("push", None), ("pull_request", "synchronize")]


@pytest.mark.parametrize("options", [[], ["--depth=1"]], ids=["whole", "shallow"])
def test_only_what_is_new_is_uploaded_although_every_branch_has_moved(parts, clone, options):
    parts.repo.git.push("main", {f"old/{number}": str(number) for number in range(50)})
    copy = clone(*options)
    parts.repo.git.push("main", {"later": ""})
    copy.push(SCRIPT)
    [pushed] = [request.content for request, _ in parts.github.log if request.path.endswith("receive-pack")]
    objects = int.from_bytes(pushed.partition(b"PACK")[2][4:8])
    assert objects == 3  # The commit, its tree and the script.


@pytest.mark.parametrize("files", [SCRIPT, PLAIN], ids=["script", "plain"])
@pytest.mark.parametrize("happening", ["pushed to", "set back", "deleted", "made"])
def test_a_branch_that_is_elsewhere_stays_there(parts, clone, credential, happening, files):
    hosted = parts.repo.git
    hosted.push("main", {"second": ""})
    copy = clone()
    if happening in ("pushed to", "made"):
        hosted.push(BRANCH, {"theirs": ""})
    elif happening == "set back":
        hosted.branches[BRANCH] = hosted.at("main").parent
    before = hosted.bare.ref_names(), hosted.branches.get(BRANCH)
    error = copy.refusal(files, exists=happening != "made")
    assert error.code is Code.UNAVAILABLE
    assert "has changed meanwhile" in str(error)
    assert (hosted.bare.ref_names(), hosted.branches.get(BRANCH)) == before


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        pytest.param(stored_then(HANG_UP), Code.UNAVAILABLE, id="lost answer"),
        pytest.param(Response(502), Code.UNAVAILABLE, id="outage"),
        pytest.param(Response(200, content=b"<html>"), Code.UNAVAILABLE, id="a proxy's page"),
        pytest.param(Response(200, content=b"0030\1000eunpack ok\n"), Code.UNAVAILABLE, id="cut off"),
        pytest.param(Response(429, headers={"Retry-After": "30"}), Code.RATE_LIMITED, id="rate limit"),
        pytest.param(Response(401), Code.AUTH, id="revoked"),
    ],
)
def test_a_failure_that_passes_is_tried_again(parts, clone, fault, code):
    parts.github.interfere(PUSH, fault)
    error = clone().refusal(SCRIPT)
    assert error.code is code
    assert error.retryable


def test_nothing_is_pushed_where_writes_are_refused_or_past_the_fence(parts, clone, credential):
    async def no_longer_ours():
        raise DeniedError("another worker has it")

    copy = clone()
    with only_reading(), pytest.raises(DeniedError):
        copy.push(SCRIPT)
    copy.api.repo(REPO)  # An App's token is made by a POST, which the fence would stop first.
    with fenced(no_longer_ours), pytest.raises(DeniedError):
        copy.push(SCRIPT)
    assert parts.requests("receive-pack") == []


def test_a_provider_of_another_package_gets_a_plain_push_through_its_remote(parts, clone, run):
    class Theirs(BareProvider):
        async def me(self):
            return Person("helper", 7)

        async def git_remote(self, repo):
            return GitRemote(f"{parts.github.origin}/{repo}.git", parts.settings["token"])

    github, copy = GitHub(), clone()
    github.register_provider(Theirs())
    asked = {"parent": copy.start, "commits": copy.series(SCRIPT), "source": copy.source}
    assert not run(github.leaves_unsigned(REPO, **asked))
    run(github.remove_uploads(REPO, BRANCH))
    head = run(github.push(REPO, branch=BRANCH, exists=False, **asked))
    assert parts.repo.git.branches[BRANCH] == head.sha


def test_a_push_follows_a_renamed_repository_but_takes_the_token_to_no_other_host(parts, clone):
    copy = clone()
    with StandInGitHub() as other:
        parts.github.interfere(PUSH, Response(307, headers={"Location": f"{other.origin}/a/b.git/x"}))
        assert not copy.refusal(SCRIPT).retryable
        assert not other.log
    parts.github.rename(parts.repo, "acme/gadgets")
    parts.github.interfere(PUSH, Response(301, headers={"Location": "/acme/gadgets.git/git-receive-pack"}))
    assert copy.push(SCRIPT).sha == parts.repo.git.branches[BRANCH]


# Signatures


@pytest.mark.parametrize(
    ("second", "merges", "is_plain"),
    [
        pytest.param({"a": None, "b/é": ("100644", "\0\r\n")}, False, True, id="plain files"),
        pytest.param(SCRIPT, False, False, id="a script"),
        pytest.param({"caf\udce9": ("100644", "")}, False, False, id="a name that is not UTF-8"),
        pytest.param({"theirs": ("100644", "1")}, True, False, id="a merge"),
    ],
)
def test_a_series_is_signed_where_it_can_be_and_that_is_known_beforehand(
    parts, api, clone, credential, second, merges, is_plain
):
    hosted = parts.repo.git
    hosted.push("side", {"theirs": "1"})
    copy, merged = clone(), hosted.branches["side"] if merges else None
    commits = copy.series(PLAIN, second, merged=merged)
    is_signed = credential == "app" or is_plain
    assert api.leaves_unsigned(REPO, parent=copy.start, commits=commits, source=copy.source) is not is_signed
    assert copy.push(PLAIN, second, merged=merged).signed is is_signed
    made = [hosted.at(hosted.at(BRANCH).parent), hosted.at(BRANCH)]
    assert [(c.message, c.tree) for c in made] == [(c.message, c.tree) for c in commits]
    assert [c.sha in hosted.signed for c in made] == [is_signed, is_signed]
    assert uploads(parts) == []


def test_a_series_that_fails_halfway_is_an_outage_and_keeps_what_was_signed(parts, clone):
    parts.github.interfere("graphql", lambda proceed: proceed())
    parts.github.interfere("graphql", Response(502))
    assert clone().refusal(PLAIN, {"b": ("100644", "")}).code is Code.UNAVAILABLE
    assert parts.repo.git.at(BRANCH).message.startswith("Step 1")


def test_other_files_than_were_asked_for_are_not_taken_for_a_success(parts, clone):
    def with_another_file(proceed):
        parts.github.log[-1].request.json["variables"]["input"]["fileChanges"]["additions"][0]["path"] = (
            "other"
        )
        return proceed()

    parts.github.interfere("graphql", with_another_file)
    error = clone().refusal(PLAIN)
    assert "with other files than were asked for" in str(error)
    assert not error.retryable


# An App's temporary refs


def uploads(parts):
    return [
        name for name in parts.repo.git.bare.ref_names() if not name.startswith(("refs/heads/", "refs/pull/"))
    ]


@pytest.mark.parametrize(
    ("request_line", "fault"),
    [
        pytest.param(PUSH, stored_then(HANG_UP), id="the upload's answer is lost"),
        pytest.param("POST .*/git/commits", Response(502), id="an outage"),
        pytest.param("POST .*/git/commits", Response(422), id="a refusal"),
    ],
)
def test_a_failure_leaves_no_ref(parts, clone, request_line, fault):
    parts.become_an_app()
    parts.github.interfere(request_line, fault)
    clone().refusal(SCRIPT)
    assert parts.repo.git.bare.ref_names() == ["refs/heads/main"]


def test_a_worker_that_is_too_late_to_commit_still_removes_its_upload(parts, clone):
    async def only_until_the_upload():
        if uploads(parts):
            raise DeniedError("another worker has it")

    parts.become_an_app()
    with fenced(only_until_the_upload), pytest.raises(DeniedError):
        clone().push(SCRIPT)
    assert parts.requests("receive-pack")
    assert parts.repo.git.bare.ref_names() == ["refs/heads/main"]


def test_an_upload_that_was_left_is_removed_later_and_other_branches_keep_theirs(parts, api, clone):
    parts.become_an_app()
    copy = clone()
    parts.github.interfere("DELETE", Response(502), times=2)
    assert copy.refusal(SCRIPT, branch="ghconv/other").retryable
    others = uploads(parts)
    assert copy.refusal(SCRIPT).retryable
    assert len(uploads(parts)) == 2
    api.remove_uploads(REPO, BRANCH)
    assert uploads(parts) == others


def test_a_push_goes_on_if_another_worker_removes_its_upload(parts, clone):
    def remove_first(proceed):
        parts.repo.git.bare.set_ref(*uploads(parts), None)
        return proceed()

    parts.become_an_app()
    parts.github.interfere("POST .*/git/commits", remove_first)
    assert clone().push(SCRIPT).signed


def test_a_token_has_no_uploads_to_look_for(parts, api):
    api.remove_uploads(REPO, BRANCH)
    assert parts.requests() == []


# Refusals


@pytest.mark.parametrize("files", [SCRIPT, PLAIN], ids=["script", "plain"])
@pytest.mark.parametrize(
    ("rule", "exists", "reason", "remedy"),
    [
        ("creation", False, "creations being restricted", "Set branch_prefix"),
        ("branch_name_pattern", False, "Branch name must match", "Set branch_prefix"),
        ("pull_request", True, "must be made through a pull request", "Commit to another branch"),
    ],
)
def test_a_rule_is_named_with_its_remedy(parts, clone, credential, files, rule, exists, reason, remedy):
    if exists:
        parts.repo.git.branches[BRANCH] = parts.repo.git.branches["main"]
    parts.repo.rules["ghconv/*"] = [rule]
    error = clone().refusal(files, exists=exists)
    assert not error.retryable
    assert reason in str(error)
    assert remedy in str(error)
    assert uploads(parts) == []


@pytest.mark.parametrize(
    ("reason", "remarks", "remedy"),
    [
        (
            "push declined due to repository rule violations",
            "GH013\n- Push cannot contain secrets",
            "Take the secret",
        ),
        ("pre-receive hook declined", "GH001: Large files detected.", "Git LFS"),
        ("pre-receive hook declined", "\x1b[31mNot on a Friday, TOKEN", "ask an admin"),
        ("pre-receive hook declined", "Internal Server Error", "Try again later"),
        ("failed", "fatal error in commit_refs", "Try again later"),
    ],
)
def test_the_forges_own_words_are_passed_on_without_the_token(parts, clone, reason, remarks, remedy):
    token = parts.settings["token"]
    report = packet(b"unpack ok\n") + packet(f"ng refs/heads/{BRANCH} {reason}\n".encode()) + FLUSH
    answer = packet(REMARK + remarks.replace("TOKEN", token).encode()) + packet(DATA + report) + FLUSH
    parts.github.interfere(PUSH, Response(200, content=answer))
    error = clone().refusal(SCRIPT)
    assert reason in str(error)
    assert remedy in str(error)
    assert error.retryable is (remedy == "Try again later")
    assert token not in str(error)
    assert str(error).isprintable()


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda parts: parts.repo.permissions.update(helper="read"), "denied to helper.*write access"),
        (lambda parts: setattr(parts.repo, "archived", True), "was archived.*Unarchive"),
    ],
    ids=["a reader", "archived"],
)
def test_a_push_needs_a_repository_that_can_be_written_to(parts, clone, change, told):
    change(parts)
    error = clone().refusal(SCRIPT)
    assert re.search(told, str(error))
    assert not error.retryable


@pytest.fixture(params=["token", "app"])
def without_workflows(request, parts):
    parts.repo.git.push("main", {WORKFLOW: "first"})
    if request.param == "app":
        parts.become_an_app()
    else:
        parts.configure(token=parts.github.add_fine_grained_token("helper", contents="write"))


def test_a_workflow_that_changed_while_the_commit_waited_is_named_as_the_cause(
    parts, clone, without_workflows
):
    copy = clone()
    parts.repo.git.push("main", {WORKFLOW: "second"})
    error = copy.refusal(PLAIN)
    assert "These commits change no workflow, but one has changed in the repository" in str(error)
    assert "grant" not in str(error)
    assert not error.retryable


def test_a_merge_may_bring_a_workflow_along_unless_that_has_changed_again(parts, clone, without_workflows):
    hosted = parts.repo.git
    hosted.push("old", {"a": ""})
    hosted.push("main", {WORKFLOW: "second"})
    copy, merged, brought = clone(start="old"), hosted.branches["main"], {WORKFLOW: ("100644", "second")}
    copy.push(brought, merged=merged, branch="ghconv/in-time")
    del hosted.branches["ghconv/in-time"]
    hosted.push("main", {WORKFLOW: "third"})
    assert f"The merge of {merged[:7]} brings a workflow along" in str(copy.refusal(brought, merged=merged))


def test_a_commit_to_a_workflow_is_told_which_permission_it_needs(clone, without_workflows):
    error = clone().refusal({WORKFLOW: ("100644", "ours")})
    assert "A commit changes a workflow" in str(error)
    assert "the permission Workflows" in str(error)


def test_a_pull_request_gets_another_base(parts, api, pull):
    parts.repo.git.push("4.x", {"old": ""})
    changed = api.update_pull(f"{REPO}#{pull.number}", base="4.x", title="Backport")
    assert (changed.base, changed.title) == ("4.x", "Backport")
    with pytest.raises(GitHubError, match="'absent' was not found"):
        api.update_pull(f"{REPO}#{pull.number}", base="absent")
