"""Pushes through the runtime: series and merges, their signatures, their races and their refusals."""

from dataclasses import dataclass

import pytest

from ghconv.domain.errors import DeniedError
from ghconv.domain.files import LocalCommit
from ghconv.git.program import Git
from ghconv.git.trees import Trees
from ghconv.github import Code, GitHubError
from ghconv.github.fence import fenced, only_reading
from ghconv.practice.loopback import HANG_UP, Response
from standins.github.server import stored_then
from tests.support.git import git

REPO, BRANCH, PUSH = "acme/widgets", "ghconv/work", "git-receive-pack$"
SCRIPT = {"run": ("100755", "true\n")}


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
    assert [hook.payload["action"] for hook in parts.github.take_hooks()] == ["synchronize"]


@pytest.mark.parametrize("options", [[], ["--depth=1"]], ids=["whole", "shallow"])
def test_only_what_is_new_is_uploaded_although_every_branch_has_moved(parts, clone, options):
    parts.repo.git.push("main", {f"old/{number}": str(number) for number in range(50)})
    copy = clone(*options)
    parts.repo.git.push("main", {"later": ""})
    copy.push(SCRIPT)
    [pushed] = [request.content for request, _ in parts.github.log if request.path.endswith("receive-pack")]
    objects = int.from_bytes(pushed.partition(b"PACK")[2][4:8])
    assert objects == 3  # The commit, its tree and the script.


@pytest.mark.parametrize("files", [SCRIPT, {"a": ("100644", "")}], ids=["script", "plain"])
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


def test_a_pull_request_gets_another_base(parts, api, pull):
    parts.repo.git.push("4.x", {"old": ""})
    changed = api.update_pull(f"{REPO}#{pull.number}", base="4.x", title="Backport")
    assert (changed.base, changed.title) == ("4.x", "Backport")
    with pytest.raises(GitHubError, match="'absent' was not found"):
        api.update_pull(f"{REPO}#{pull.number}", base="absent")
