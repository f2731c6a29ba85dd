"""The runtime on a real Gitea, in the places where that differs from GitHub."""

import subprocess
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ghconv.domain.feeds import Feed
from ghconv.domain.issues import IssueEdit, IssueFilter
from ghconv.domain.messages import Kind
from ghconv.domain.pulls import InlineComment
from ghconv.github import FileChange, GitHubError
from ghconv.text.marker import marked
from tests.real.sites import GiteaSite, on

pytestmark = pytest.mark.real


def refusal(site, ask, token=None):
    with pytest.raises(GitHubError) as raised:
        on(site, ask, token)
    return raised.value


def eventually(found):
    deadline = time.monotonic() + 60
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return result


class Clone:
    def __init__(self, site, folder, login="alice"):
        self.folder = folder / "clone"
        url = site.gitea.url.replace("://", f"://{login}:{site.gitea.tokens[login]}@")
        subprocess.run(["git", "clone", "--quiet", f"{url}/{site.repo}.git", self.folder], check=True)

    def git(self, *words):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test", *words]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def push(self, files, to="main", *options):
        for path, content in files.items():
            (self.folder / path).parent.mkdir(exist_ok=True)
            (self.folder / path).write_bytes(content)
            (self.folder / path).chmod(0o755 if path.endswith(".sh") else 0o644)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Change")
        self.git("push", "--quiet", *options, "origin", f"HEAD:{to if '/' in to else f'refs/heads/{to}'}")
        return self.git("rev-parse", "HEAD")


class Organisation:
    def __init__(self, gitea, **options):
        self.gitea, self.name = gitea, f"org{uuid.uuid4().hex[:8]}"
        gitea.call("boss", "POST", "/orgs", username=self.name, **options)
        self.site = GiteaSite(gitea, self.name)

    def add_team(self, name, *members, code):
        units = {"repo.code": code, "repo.issues": "write", "repo.pulls": code}
        made = {"name": name, "includes_all_repositories": True, "permission": "read", "units_map": units}
        team = self.gitea.call("boss", "POST", f"/orgs/{self.name}/teams", **made)["id"]
        for login in members:
            self.gitea.call("boss", "PUT", f"/teams/{team}/members/{login}")


def permissions(site, *logins):
    async def ask(github):
        return [await github.permission(site.repo, login) for login in logins]

    return on(site, ask)


def test_a_writers_token_tells_writers_from_others(on_gitea):
    on_gitea.call("boss", "PUT", "collaborators/outsider", permission="read")
    assert permissions(on_gitea, "boss", "Alice", "outsider", "nobody") == ["admin", "write", "none", "none"]
    assert on(on_gitea, lambda github: github.missing_rights(on_gitea.repo)) == ()


def test_a_team_that_writes_makes_members(gitea):
    org = Organisation(gitea)
    org.add_team("developers", "alice", "helper", code="write")
    assert permissions(org.site, "alice", "outsider") == ["write", "none"]


def test_a_team_that_only_reads_makes_no_member_though_it_can_be_assigned(gitea):
    org, missing = Organisation(gitea), lambda github: github.missing_rights(org.site.repo)
    org.add_team("developers", "alice", "helper", code="write")
    org.add_team("readers", "outsider", code="read")
    unsure = refusal(org.site, lambda github: github.permission(org.site.repo, "outsider"))
    assert permissions(org.site, "alice") == ["write"]
    assert "lacks admin access" in str(unsure)
    assert on(org.site, missing) == ("admin access for its account (to tell who may write)",)

    org.site.call("boss", "PUT", "collaborators/helper", permission="admin")
    assert permissions(org.site, "boss", "outsider") == ["admin", "read"]
    assert on(org.site, missing) == ()
    org.add_team("others", code="write")
    (right,) = on(org.site, missing)
    assert "a place in the team others" in right


def test_only_a_member_of_an_organisation_can_tell_who_is_in_it(gitea):
    org = Organisation(gitea)
    org.add_team("developers", "alice", code="write")
    assert "Add its account" in str(refusal(org.site, lambda github: github.is_in_org(org.name, "alice")))
    org.add_team("bots", "helper", code="write")
    found = [on(org.site, lambda g, who=login: g.is_in_org(org.name, who)) for login in ("alice", "outsider")]
    assert found == [True, False]


def test_a_hidden_organisations_repository_is_private(gitea):
    org = Organisation(gitea, visibility="private")
    org.add_team("bots", "helper", code="write")
    listed = on(org.site, lambda github: github.repos_of(org.name))
    assert [(repo.name, repo.private) for repo in listed] == [(org.site.repo, True)]


def test_missing_scopes_are_named_and_nothing_is_written(on_gitea, gitea):
    token = gitea.new_token("helper", "read:issue,read:repository")
    missing = on(on_gitea, lambda github: github.missing_rights(on_gitea.repo), token)
    assert missing == ("the scope write:issue", "the scope write:repository")
    assert "also has the scope read:user" in str(refusal(on_gitea, lambda github: github.me(), token))
    assert on(on_gitea, lambda github: github.missing_rights(on_gitea.repo)) == ()
    assert on_gitea.call("boss", "GET", "issues") == []
    assert len(on_gitea.call("boss", "GET", "branches")) == 1


def test_labels_and_assignees(gitea):
    org = Organisation(gitea)
    org.add_team("developers", "alice", "helper", code="write")
    gitea.call("boss", "POST", f"/orgs/{org.name}/labels", name="shared, too", color="#ffffff")
    repo = org.site.repo

    async def ask(github):
        made = await github.create_issue(repo, title="One", labels=["BUG", "none such"], assignees=["alice"])
        await github.create_issue(repo, title="Two")
        edit = IssueEdit(add_labels=("shared, too",), remove_labels=("bug",), add_assignees=("helper",))
        edited = await github.update_issue(f"{repo}#1", edit)
        nobody = await github.update_issue(f"{repo}#1", IssueEdit(remove_assignees=("Alice", "helper")))
        listed = [
            await github.issues(repo, IssueFilter(labels=(name,))) for name in ("shared, too", "none such")
        ]
        return made, edited, nobody, [[issue.title for issue in each.items] for each in listed]

    made, edited, nobody, listed = on(org.site, ask)
    assert made.labels == ("bug",)
    assert edited.labels == ("shared, too",)
    assert listed == [["One"], []]
    assert sorted(edited.assignees) == ["alice", "helper"]
    assert nobody.assignees == ()


def test_search(on_gitea):
    site, word = on_gitea, uuid.uuid4().hex
    bug, other = site.open_issue("alice", f"{word} crashes"), site.open_issue("outsider", f"{word} hangs")
    site.label(bug, "bug")
    pull = site.propose(f"Mend {word}", {"a": "b"})

    def found(kind, query):
        return sorted(hit.number or hit.repo for hit in on(site, lambda g: g.search(kind, query)).items)

    eventually(lambda: found("pull-requests", f"{word} repo:{site.repo}") == [pull])
    assert found("issues", f"{word} user:boss in:title") == [bug, other]
    assert found("issues", f'{word} repo:{site.repo} label:"bug" is:open') == [bug]
    assert found("issues", f"hangs {word} repo:{site.repo}") == [other]
    assert found("issues", f"hangs OR crashes repo:{site.repo}") == [bug, other]
    assert found("issues", f"repo:{site.repo} author:outsider") == [other]
    assert found("issues", f"(label:bug OR author:outsider) repo:{site.repo}") == [bug, other]
    assert found("issues", f"(label:bug OR author:outsider) hangs repo:{site.repo}") == [other]
    assert found("issues", f"{word} repo:{site.repo} is:closed") == []
    assert found("repositories", f"{site.repo.split('/')[1]} user:boss") == [site.repo]
    assert "grep searches code" in str(refusal(site, lambda github: github.search("code", word)))


def test_a_diff_has_each_files_patch(on_gitea, tmp_path):
    clone, long = Clone(on_gitea, tmp_path), b"".join(b"line %d\n" % n for n in range(20))
    clone.push({"old name.txt": long, "gone": b"x\n", "run": b"echo\n"})
    clone.git("mv", "old name.txt", "new b.txt")
    clone.git("rm", "--quiet", "gone")
    (clone.folder / "run").chmod(0o755)
    clone.push({'é "q".md': b"++ a\ndiff --git a/x b/x\n", "dir/a b.png": b"\0\1"}, "change")
    number = on_gitea.call("alice", "POST", "pulls", title="T", head="change", base="main")["number"]
    diff = on(on_gitea, lambda github: github.diff(f"{on_gitea.repo}#{number}"))
    assert [(f.path, f.previous_path, f.status, f.additions, f.deletions, f.patch) for f in diff.items] == [
        ("dir/a b.png", None, "added", 0, 0, ""),
        ("gone", None, "removed", 0, 1, "@@ -1 +0,0 @@\n-x"),
        ("new b.txt", "old name.txt", "renamed", 0, 0, ""),
        ("run", None, "modified", 0, 0, ""),
        ('é "q".md', None, "added", 2, 0, "@@ -0,0 +1,2 @@\n+++ a\n+diff --git a/x b/x"),
    ]
    on_gitea.push(number, {"late": "x\n"})
    at_once = on(on_gitea, lambda github: github.diff(f"{on_gitea.repo}#{number}", path="late"))
    assert [file.path for file in at_once.items] == ["late"]


def test_a_pull_request_that_a_reader_pushes_counts_as_a_forks(on_gitea, tmp_path):
    Clone(on_gitea, tmp_path, "outsider").push({"a": b"b"}, "refs/for/main", "--push-option", "topic=main")
    pull = on(on_gitea, lambda github: github.pull(f"{on_gitea.repo}#1"))
    assert pull.author.login == "outsider"
    assert pull.from_fork


def test_a_merged_pull_request_is_found_by_its_branch(on_gitea):
    number = on_gitea.propose("Change", {"a": "b"})
    branch, ask = on_gitea.head(number)["ref"], lambda github: github.pull_from(on_gitea.repo, branch)
    assert on(on_gitea, ask).state == "open"
    eventually(lambda: on_gitea.call("boss", "GET", f"pulls/{number}")["mergeable"])
    on_gitea.call("boss", "POST", f"pulls/{number}/merge", Do="merge", delete_branch_after_merge=True)
    assert on(on_gitea, ask).state == "merged"
    assert not on(on_gitea, ask).from_fork


def test_a_commit_has_the_exact_bytes_and_its_true_tree(on_gitea, tmp_path):
    site = on_gitea
    clone = Clone(site, tmp_path)
    many = {f"many/{number}": b"" for number in range(1001)}  # Gitea lists 1,000 of a folder at a time.
    parent = clone.push({".gitattributes": b"* text=auto\n", "run.sh": b"old\n", "gone": b"x", **many})
    written = {"run.sh": b"new\r\n", "a b/é": b"\xff\0", "README.md": b"", "many/999": b"last"}
    changes = [*(FileChange(*each) for each in written.items()), FileChange("gone", None)]

    async def ask(github):
        made = await github.commit(site.repo, branch="ghconv/x", parent=parent, message="M", changes=changes)
        return made, (await github.commits(site.repo, "ghconv/x"))[0]

    made, listed = on(site, ask)
    clone.git("fetch", "--quiet")
    assert made.tree == listed.tree == clone.git("rev-parse", "origin/ghconv/x^{tree}")
    assert {path: site.file("ghconv/x", path) for path in written} == written
    assert clone.git("ls-tree", "--format=%(objectmode)", "origin/ghconv/x", "run.sh", "gone") == "100755"


def test_a_draft_keeps_its_prefix_until_it_is_ready(on_gitea):
    repo = on_gitea.repo
    on_gitea.commit({"a": "1"}, new_branch="ghconv/x")

    async def ask(github):
        opening = {"head": "ghconv/x", "base": "main", "title": "One", "draft": True}
        first, again = await github.create_pull(repo, **opening), await github.create_pull(repo, **opening)
        await github.update_issue(f"{repo}#1", IssueEdit(title="One and a half"))
        renamed = await github.update_pull(f"{repo}#1", title="Two")
        return first.pull, again.created, renamed, await github.update_pull(f"{repo}#1", ready=True)

    first, created_again, renamed, ready = on(on_gitea, ask)
    assert [(p.title, p.draft) for p in (first, renamed, ready)] == [
        ("One", True),
        ("Two", True),
        ("Two", False),
    ]
    assert not created_again


def test_a_reply_stays_in_its_lane_after_the_code_is_gone(on_gitea):
    number = on_gitea.propose("Change", {"a.py": "1\n2\n3\n"})
    ref = f"{on_gitea.repo}#{number}"
    on_gitea.review("boss", number, "Two points.", ("a.py", 3, "Third"), ("a.py", 1, "First"))
    on_gitea.review("alice", number, "Not yet", ("a.py", 3, "A draft"), event="PENDING")
    on_gitea.push(number, {"a.py": "0\n"})

    async def ask(github):
        third, _ = await github.review_comments(ref)
        await github.add_comment(ref, "Mended", third.id)
        return await github.comments(ref, third.id), await github.reviews(ref)

    lane, reviews = on(on_gitea, ask)
    assert [(c.author.login, c.body) for c in lane] == [("boss", "Third"), ("helper", "Mended")]
    assert [review.body for review in reviews] == ["Two points.", ""]
    assert "cannot resolve" in str(refusal(on_gitea, lambda github: github.resolve_lane(ref, lane[0].id)))
    form = f"/{on_gitea.repo}/issues/resolve_conversation"
    on_gitea.gitea.submit_form("alice", form, origin="diff", action="Resolve", comment_id=lane[0].id)
    assert on(on_gitea, lambda github: github.resolved_lanes(ref)) == {lane[0].id}


def test_a_review_is_read_as_it_stands_after_an_edit(on_gitea):
    number = on_gitea.propose("Change", {"a.py": "1\n"})
    review = on_gitea.review("boss", number, "The password is swordfish.")
    on_gitea.call("boss", "PATCH", f"issues/comments/{review['html_url'].rpartition('-')[2]}", body="Fine.")
    found = on(
        on_gitea, lambda github: github.comment(f"{on_gitea.repo}#{number}", Kind.REVIEW, review["id"])
    )
    assert found.body == "Fine."


def test_a_persons_draft_is_never_published_and_our_own_leftover_is_dropped(on_gitea):
    number = on_gitea.propose("Change", {"a.py": "1\n"})
    ours = InlineComment("a.py", 1, None, marked("Ours", "key"))

    def publish(github):
        sha = on_gitea.head(number)["sha"]
        return github.create_review(f"{on_gitea.repo}#{number}", sha=sha, body="Review", comments=[ours])

    draft = on_gitea.review(
        "helper", number, marked("x", "k"), ("a.py", 1, "Private thought"), event="PENDING"
    )
    assert "unfinished review" in str(refusal(on_gitea, publish))
    assert on_gitea.line_comments(number) == []
    on_gitea.call("helper", "DELETE", f"pulls/{number}/reviews/{draft['id']}")
    on_gitea.review("helper", number, marked("x", "k"), ("a.py", 1, ours.body), event="PENDING")
    on(on_gitea, publish)
    assert on_gitea.line_comments(number) == [("helper", "a.py", 1, "Ours")]


def test_our_comment_in_a_pull_request_does_not_close_an_issue(on_gitea):
    ours, theirs = on_gitea.open_issue("alice", "One"), on_gitea.open_issue("alice", "Two")
    number = on_gitea.propose("Change", {"a": "b"})
    on_gitea.say("alice", number, f"This fixes #{theirs}")
    text = f"I doubt that this fixes #{ours}.\n\n```\nFixes #{ours}\n```"
    posted = on(on_gitea, lambda github: github.add_comment(f"{on_gitea.repo}#{number}", text))
    assert posted.body == text.replace("this fixes", "this fixes issue")
    eventually(lambda: on_gitea.call("boss", "GET", f"pulls/{number}")["mergeable"])
    on_gitea.call("boss", "POST", f"pulls/{number}/merge", Do="merge")
    assert [on_gitea.call("boss", "GET", f"issues/{n}")["state"] for n in (ours, theirs)] == [
        "open",
        "closed",
    ]


def test_a_failed_job_of_actions_has_its_log_for_the_owner(on_gitea, gitea):
    workflow = "name: CI\non: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make\n"
    with gitea.runner(on_gitea.repo) as fail_next_job:
        sha = on_gitea.commit({".gitea/workflows/ci.yml": workflow})
        eventually(lambda: fail_next_job("ZeroDivisionError"))

    async def ask(github):
        return (await github.checks(on_gitea.repo, sha)).items

    (check,) = eventually(lambda: [c for c in on(on_gitea, ask, gitea.tokens["boss"]) if c.failed])
    log = on(on_gitea, lambda github: github.job_log(on_gitea.repo, check.job_id), gitea.tokens["boss"])
    assert check.name == "CI / test (push)"
    assert "ZeroDivisionError" in log.text
    assert check.run.event == "push"
    assert on(on_gitea, ask) == (replace(check, job_id=None, run=None),)
    assert not on(on_gitea, lambda github: github.may_rerun(on_gitea.repo), gitea.tokens["boss"])


@pytest.mark.parametrize("event", ["pull_request", "pull_request_target"])
def test_a_failed_job_tells_its_event_and_its_pull_request(on_gitea, gitea, event):
    workflow = f"name: CI\non: {event}\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make\n"
    with gitea.runner(on_gitea.repo) as fail_next_job:
        on_gitea.commit({".gitea/workflows/ci.yml": workflow})
        number = on_gitea.propose("Change", {"a": "b"})
        eventually(lambda: fail_next_job("No."))

    async def ask(github):
        pull = await github.pull(f"{on_gitea.repo}#{number}")
        return (await github.checks(on_gitea.repo, pull.head_sha)).items

    (check,) = eventually(lambda: [c for c in on(on_gitea, ask, gitea.tokens["boss"]) if c.failed])
    assert check.run.event == event
    assert check.run.pull_number == number


def test_a_later_approval_leaves_an_earlier_reviews_comments_as_they_were(on_gitea):
    number = on_gitea.propose("Change", {"a.py": "1\n"})
    on_gitea.review("boss", number, "No.", ("a.py", 1, "Why?"), event="REQUEST_CHANGES")
    on_gitea.review("alice", number, "", ("a.py", 1, "Because."))
    before = on(on_gitea, lambda github: github.review_comments(f"{on_gitea.repo}#{number}"))
    time.sleep(1.1)
    on_gitea.review("boss", number, "Yes.", event="APPROVED")
    reviews = on(on_gitea, lambda github: github.reviews(f"{on_gitea.repo}#{number}"))
    assert [review.is_approval for review in reviews] == [False, False, True]
    assert on(on_gitea, lambda github: github.review_comments(f"{on_gitea.repo}#{number}")) == before


def test_a_label_is_found_behind_whole_pages_of_review_comments(on_gitea):
    since, number = datetime.now(UTC) - timedelta(minutes=1), on_gitea.propose("Change", {"a.py": "1\n"})
    on_gitea.review("boss", number, "Many.", *[("a.py", 1, "Why?")] * 100)
    on_gitea.label(number, "bug")
    changes = on(on_gitea, lambda github: github.changes(on_gitea.repo, Feed.EVENTS, since))
    assert [(event.name, event.subject) for event in changes.events] == [("labeled", "bug")]


def test_a_suggestion_names_the_lines_that_it_replaces(on_gitea):
    number = on_gitea.propose("Change", {"a.py": "1\n2\n"})
    comments = [InlineComment("a.py", 2, 1, body) for body in ("No.\n\n```suggestion\n3\n```", "Why?")]
    given = {"sha": on_gitea.head(number)["sha"], "body": "Review", "comments": comments}
    on(on_gitea, lambda github: github.create_review(f"{on_gitea.repo}#{number}", **given))
    assert [text for *_, text in on_gitea.line_comments(number)] == [
        "No.\n\nSuggested in place of lines 1 to 2:\n\n```\n3\n```",
        "This is about lines 1 to 2.\n\nWhy?",
    ]


@pytest.mark.parametrize("enable_push", [True, False])
def test_a_branch_is_protected_only_by_a_rule_that_stops_a_push(on_gitea, enable_push):
    on_gitea.call("boss", "POST", "branch_protections", rule_name="*", enable_push=enable_push)
    assert on(on_gitea, lambda github: github.is_protected(on_gitea.repo, "main")) is not enable_push
