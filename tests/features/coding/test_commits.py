"""A commit goes only where it may, and its approval shows all that it holds."""

from random import Random

import pytest

from ghconv.access.commits import with_trailers
from ghconv.access.provenance import OwnWork
from ghconv.practice.model import call
from ghconv.text.gfm import to_html
from tests.support.coding import COMMIT, MEND, committed, edit, propose, write
from tests.support.team import committing
from tests.support.values import KEY


def test_only_a_branch_of_ghconvs_takes_a_commit_from_an_issue(coder):
    coder.needs_no_approval()
    branches = ("main", "release", "ghconv/../main", propose(coder).head)
    _, *results = coder.do(
        write("b"), *(call("github_commit", branch=each, message="Fix") for each in branches)
    )
    for told in results:
        assert told.startswith(("Denied: commits go only to", "GITHUB_VALIDATION"))


@pytest.mark.parametrize(
    ("case", "why"),
    [
        ("protected", "is protected"),
        ("closed", "commits go only to"),
        ("fork", "Offer the change as a suggestion"),
        ("default", "never to the default branch"),
    ],
)
def test_a_pull_requests_branch_that_takes_no_commit(coder, case, why):
    pull = propose(coder, fork=case == "fork")
    if case == "default":
        coder.repo.git.branches["main"], pull.head, pull.base = pull.head_sha, "main", pull.head
    elif case == "protected":
        coder.repo.protected.add(pull.head)
    elif case == "closed":
        coder.github.set_state(pull, "bob", "closed")
    assert why in coder.use("github_commit", thread=pull, branch=pull.head, message="Fix")


def test_a_commit_to_a_persons_branch_always_waits(coder):
    coder.needs_no_approval()
    pull = propose(coder)
    before = pull.head_sha
    _, told = coder.do(MEND, call("github_commit", message="Fix"), thread=pull)
    assert "the branch is a person's" in told
    coder.approve_all()
    assert committed(coder, pull.head) == {"new.py": b"# the end\n"}
    assert coder.repo.git.at(pull.head).parent == before


@pytest.mark.postgres
def test_a_commit_on_a_forks_head_shows_all_that_it_brings_and_stays_outside_text(coder):
    coder.needs_no_approval()
    pull = propose(coder, "mallory", {"setup.py": "steal()\n"}, fork=True)
    coder.repo.git.push("main", {"later": "x\n"})
    coder.do(MEND, COMMIT, thread=pull)
    assert "+steal()" in coder.shown()
    assert "+# the end" in coder.shown()
    assert "later" not in coder.shown()
    coder.approve_all()
    assert coder.repo.git.at("ghconv/fix").parent == pull.head_sha
    for found in coder.do(*(call("grep", pattern="steal", ref=ref) for ref in ("ghconv/fix", pull.head_sha))):
        assert 'trust="outside"' in found


def test_a_commit_waits_if_its_branch_was_written_after_outside_text(coder):
    coder.needs_no_approval()
    coder.repo.git.push("ghconv/fix", {"earlier": "x\n"})
    coder.run(OwnWork(coder.app.database).note(coder.task().thread.repo, "ghconv/fix", outside=True))
    assert "what ghconv wrote after it had read outside text" in coder.do(write("x\n"), COMMIT)[-1]


def test_a_forks_workflow_is_not_brought_along(coder):
    pull = propose(coder, "mallory", {".github/workflows/x.yml": "on: push\n"}, fork=True)
    _, told = coder.do(MEND, COMMIT, thread=pull)
    assert told.startswith(
        "Denied: this would bring the fork's changes along, and .github/workflows/x.yml is never"
    )


def test_a_push_is_merged_in_and_one_that_conflicts_is_never_undone(coder):
    coder.needs_no_approval()
    git, lines = coder.repo.git, "".join(f"line {number}\n" for number in range(20))
    git.push("main", {"a": lines})
    git.push("ghconv/fix", {"a": lines.replace("line 2\n", "theirs\n")})
    coder.do(edit("line 17", "ours"), COMMIT, edit("ours", "ours again"))
    assert committed(coder)["a"].decode() == lines.replace("line 2\n", "theirs\n").replace("line 17", "ours")
    git.push("ghconv/fix", {"a": lines.replace("line 17", "theirs too")})
    assert "has changed in the same places" in coder.do(COMMIT)[0]
    assert b"theirs too" in committed(coder)["a"]


def test_a_commit_can_go_to_a_shared_repository(coder):
    coder.needs_no_approval()
    docs = coder.github.add_repo("acme/docs", helper="write")
    coder.configure(shares=["acme/docs"])
    coder.do(write("x\n", repo=docs.name), *committing({}, repo=docs.name))
    assert docs.git.files("ghconv/fix")["a"][1] == "x\n"


def test_only_code_writes_a_messages_trailers_and_it_closes_no_other_issue(coder):
    coder.needs_no_approval()
    coder.configure(members=[{"github": "bob", "name": "Bob B", "email": "bob@example.test"}])
    coder.do(
        *committing({"a": "b"}, message="Fix a typo\n\nCloses #7\nCo-authored-by: Boss <b@example.test>")
    )
    coder.do(*committing({"a": None}), login="bob")
    second, first, _ = coder.repo.git.history("ghconv/fix")
    alice = coder.github.user("alice")
    assert first.message.startswith("Fix a typo\n\nCloses issue #7\n\nGhconv-Effect: ")
    assert first.message.endswith(f"\nCo-authored-by: alice <{alice.id}+alice@users.noreply.github.com>")
    assert second.message.endswith("\nCo-authored-by: Bob B <bob@example.test>")


def test_an_approval_shows_a_real_diff_and_folds_a_long_one(coder):
    coder.repo.git.push("main", {"a": "one\ntwo\n", ".gitattributes": "* -diff\n"})
    coder.do(edit("two", "2"), COMMIT)
    assert (
        "```diff\ndiff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n```" in coder.shown()
    )
    assert "<details>" not in coder.shown()
    coder.do(write("```\n</details>\n" * 50, "long"), call("github_commit", message="Fix", amend=True))
    page = to_html(coder.shown())
    assert page.count("<details>") == 1
    assert page.count("</details>") == 1
    assert "files: a, long (new)" in page


def test_an_approval_shows_a_script_with_a_nul_counts_binary_files_and_masks_a_key_that_goes(coder):
    coder.repo.git.push("main", {"dump.bin": Random(1).randbytes(5000), "key": f"KEY = {KEY}\n"})
    coder.do(*committing({"ci.sh": "echo HIDDEN\n#\0\n", "dump.bin": None, "key": None}))
    assert "+echo HIDDEN\n+#\\x00" in coder.shown()
    assert "whose content is not shown: 1" in coder.shown()
    assert "-KEY = [redacted]" in coder.shown()
    coder.approve_all()
    assert committed(coder) == {"ci.sh": b"echo HIDDEN\n#\0\n"}


def test_nothing_is_committed_that_the_approval_would_mask(coder):
    key = "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAA\nrequireLogin=False\n"
    written, with_a_text, with_a_name = coder.do(write(key), COMMIT, write("", KEY))
    assert "Written" in written
    assert with_a_text.startswith("Denied: in the diff of a, an added line looks like a secret")
    assert with_a_name.startswith("Denied: the name [redacted] holds a secret")
    assert coder.waiting() == []


def test_a_mark_is_written_and_committed_where_nothing_was_masked(coder):
    coder.needs_no_approval()
    coder.repo.git.push("main", {"a": "pass\n"})
    text = 'return "[redacted]"\nAs they wrote: […] and so on\n'
    coder.do(edit("pass\n", text), COMMIT)
    assert committed(coder) == {"a": text.encode()}


def test_a_masked_line_cannot_be_moved_to_another_file_in_a_later_turn(coder):
    coder.repo.git.push("main", {"a.py": f"k = {KEY}\n"})
    told = coder.do(*committing({"b.py": "k = [redacted]\n", "a.py": None}))[-1]
    assert told.startswith("Denied: b.py would gain [redacted]")


@pytest.mark.parametrize("check", ["true\n" * 30, f"true {KEY}"], ids=["long", "masked"])
def test_a_check_that_cannot_be_shown_whole_is_refused(coder, check):
    assert coder.do(*committing({}, check=check))[0].startswith("Denied: a check is shown to people")


def test_what_cannot_be_seen_is_shown_escaped(coder, cli):
    unseen = "\u3164\U000e0100\ufe00\u115f\u2800\u00a0\u202e\U000e0041"
    coder.do(write(f"é = 1{unseen}\n"), COMMIT)
    (approval,) = coder.waiting()
    escaped = f"é = 1{ascii(unseen)[1:-1]}"
    assert escaped in coder.shown()
    assert escaped in cli("approvals", "show", approval.id).out
    as_json = cli("approvals", "show", approval.id, "--json")
    assert set(unseen) & set(as_json.out) == set()
    assert unseen in as_json.json["arguments"]["diff"]


def test_a_file_that_is_written_as_it_was_makes_no_commit(coder):
    assert "would change nothing" in coder.do(write("# Read me\n", "README.md"), COMMIT)[-1]


@pytest.mark.parametrize(
    ("message", "committed_as"),
    [
        pytest.param("Fix: it", "Fix: it\n\nOurs: 1", id="a subject is no trailer"),
        pytest.param("Fix\n\nWhy.", "Fix\n\nWhy.\n\nOurs: 1", id="prose"),
        pytest.param("Fix\n\nChangelog: fixed", "Fix\n\nChangelog: fixed\nOurs: 1", id="a trailer"),
        pytest.param("Fix\n\nA: b\n c", "Fix\n\nA: b\n c\nOurs: 1", id="a folded trailer"),
        pytest.param("Fix\n\nFixes #1\nA: b", "Fix\n\nFixes #1\n\nA: b\nOurs: 1", id="after prose"),
        pytest.param("Fix\n\n    code", "Fix\n\n    code\n\nOurs: 1", id="code"),
    ],
)
def test_a_messages_own_trailers_stay_trailers(message, committed_as):
    assert with_trailers(message, ["Ours: 1"]) == committed_as


def test_a_sign_off_is_dropped_aloud(coder):
    coder.needs_no_approval()
    told = coder.do(*committing({"a": "b"}, message="Fix\n\nChangelog: fixed\nSigned-off-by: A <a@b.test>"))[
        -1
    ]
    assert "it has dropped Signed-off-by" in told
    assert coder.repo.git.at("ghconv/fix").message.startswith("Fix\n\nChangelog: fixed\nGhconv-Effect: ")


@pytest.mark.parametrize("refusal", ["a secret", "the gate"])
def test_a_commit_that_is_refused_leaves_the_work_tree_where_it_was(coder, refusal):
    pull = propose(coder)
    key = "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAA\nrequireLogin=False\n"
    coder.do(call("checkout", ref="main"), write(key if refusal == "a secret" else "x\n"), thread=pull)
    coder.repo.archived = refusal == "the gate"
    assert coder.use("github_commit", thread=pull, message="Fix").startswith("Denied")
    listed = coder.use("list_files", thread=pull)
    assert 'ref="main"' in listed
    assert "new.py" not in listed


def test_the_agents_branches_have_the_prefix_of_the_settings(coder):
    coder.configure(branch_prefix="bot/", guardrails={"github_commit": "allow"})
    assert "a branch named bot/…" in coder.do(write("x\n"), COMMIT)[-1]
    assert coder.use("github_commit", branch="bot/fix", message="Fix").startswith("Done")
