"""A finding is reproduced only if its proof fails at the head and passes at the base."""

from ghconv.practice.model import call
from tests.support.reviews import THREAD, finding, findings_of, finds, review

GUARDED = 'if [ "$1" = 0 ]; then echo none; exit; fi\necho $((6 / $1))\n'


def propose_to_drop_the_guard(project, *, fork=False):
    project.repo.git.push("main", {"a.py": GUARDED})
    pull = project.github.propose(project.repo, "bob", "Shorten", {"a.py": "echo $((6 / $1))\n"}, fork=fork)
    project.repo.git.push("main", {"a.py": "exit 1\n"})  # What the base branch gains later is not the base.
    return pull


def test_what_is_reproduced(boxed):
    pull = propose_to_drop_the_guard(boxed)
    review(
        boxed,
        pull,
        finding(1, "Fails on both", proof="false"),
        finding(1, "Passes on both", proof="true"),
        call("run", command="echo 'sh a.py 0' > test.sh"),
        finding(1, "Needs a left-over file", proof="sh test.sh"),
        finding(1, "Is tried again", proof="true"),
        finding(1, "Is tried again", proof="sh a.py 0"),
    )
    assert {each.body: each.proof.reproduced for each in findings_of(boxed, pull)} == {
        "Fails on both": False,
        "Passes on both": False,
        "Needs a left-over file": False,
        "Is tried again": True,
    }


def test_a_proof_that_is_stopped_shows_nothing(boxed):
    boxed.sandbox(seconds=1)
    pull = propose_to_drop_the_guard(boxed)
    (told,) = review(boxed, pull, finding(1, "It hangs", proof="grep -q none a.py || sleep 100"))
    assert "It is not reproduced" in told


def test_a_reproduced_finding_comes_first_and_is_published_with_its_evidence(sandboxed):
    pull = propose_to_drop_the_guard(sandboxed)
    finds(sandboxed, finding(1, "Unproved"), finding(1, "Zero divides", proof="sh a.py 0"))
    sandboxed.ask("alice", "@helper /review", pull)
    found = sandboxed.cli("reviews", "show", THREAD, "--json").json["findings"]
    assert [(each["id"], each["reproduced"]) for each in found] == [(2, True), (1, None)]
    assert "2. a.py:1" in sandboxed.cli("reviews", "show", THREAD).out.split("\n")[2]
    sandboxed.cli("reviews", "publish", THREAD, "--yes")
    proved, unproved = (comment.body for comment in pull.review_comments)
    for part in (":** reproduced.", "$ sh a.py 0", "failed with exit status 2", "│ none"):
        assert part in proved
    assert "Evidence" not in unproved
    assert [*sandboxed.state.glob("workspace/scratch-*")] == []


def test_a_forks_proof_is_not_run_and_its_finding_is_held(sandboxed):
    pull = propose_to_drop_the_guard(sandboxed, fork=True)
    finds(sandboxed, finding(1, "Zero divides", proof="sh a.py 0"))
    sandboxed.ask("alice", "@helper /review", pull)
    (found,) = sandboxed.cli("reviews", "show", THREAD, "--json").json["findings"]
    assert found["reproduced"] is None
    assert "run" not in sandboxed.model.prompts[-1].tools
    assert "You cannot run anything" in sandboxed.model.prompts[-1].text
