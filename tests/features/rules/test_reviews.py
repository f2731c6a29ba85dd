"""A rule reviews on open and on push, reads only what is new, and keeps one notice current."""

import pytest

from ghconv.features.rules.events import focus_of, shares_a_review
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.settings.rules import Rule
from standins.github.server import stored_then
from standins.model import ended
from tests.features.rules.listener import rule
from tests.support.ruled import ON_OPEN, ON_PUSH

pytestmark = pytest.mark.postgres
LONG = "".join(f"line_{number} = {number}\n" for number in range(200))
FILES = {"new.py": "x = 1 / 0\n", "long.py": LONG, "other.py": "untouched = True\n"}
GUARDED = "raise SystemExit\nx = 1 / 0\n"


@pytest.fixture
def reviewing(ruled):
    ruled.rules(ON_OPEN, ON_PUSH)
    ruled.finds(("new.py", 1, "It divides by zero."))
    return ruled


def propose(team, login="alice", **more):
    pull = team.github.propose(team.repo, login, "A change", FILES, **more)
    team.hear()
    return pull


def push(team, pull, files):
    team.github.push(pull, files)
    hear_the_push(team)


def move_head(team, pull, sha):
    team.repo.git.branches[pull.head] = sha
    team.github.branch_moved(team.repo, pull.head, "alice")
    hear_the_push(team)


def hear_the_push(team):
    team.later(seconds=11)  # Its verdict would wait that long for more.
    team.hear()


def diff_read(team):
    return team.model.prompts[-1].messages[1]["content"].rpartition("<gh-diff")[2]


@pytest.mark.parametrize(
    ("written", "is_shared"),
    [
        (ON_OPEN, True),
        (ON_PUSH, True),
        (rule("assigned", do="/review"), False),
        (rule("pull_request_opened"), False),
    ],
)
def test_which_rules_share_one_review_of_a_commit(written, is_shared):
    assert shares_a_review(Rule(**written)) == is_shared


def test_only_the_words_after_review_say_what_to_look_at():
    rules = [Rule(**ON_OPEN | {"do": do}) for do in ("/review Mind locks.", "/review", "Say hello.")]
    assert focus_of(rules) == "Mind locks."


def test_two_rules_for_one_event_share_one_review(ruled):
    ruled.rules(
        ON_OPEN | {"do": "/review Mind locks."}, ON_OPEN | {"name": "two", "do": "/review Mind speed."}
    )
    ruled.finds()
    propose(ruled)
    (prompt,) = ruled.model.prompts
    assert "Review this part. Mind locks. Mind speed." in prompt.text


def test_findings_are_held_and_one_notice_is_kept_current(reviewing):
    reviewing.github.interfere("POST .*/comments$", stored_then(Response(502)))  # It is still posted once.
    pull = propose(reviewing)
    first = pull.head_sha[:7]
    assert reviewing.replies(pull) == [
        f"I reviewed {first} and am holding 1 finding for a person to read: "
        "`ghconv reviews show acme/widgets#2`. "
        "A member can then have me `/publish` or `/dismiss`."
    ]
    reviewing.finds()
    reviewing.later(minutes=2)
    push(reviewing, pull, {"new.py": "x = 1\n"})
    assert reviewing.replies(pull) == [
        f"I reviewed {pull.head_sha[:7]} and have no findings to hold.\n\n"
        f"After {first}, I read only what had changed. Findings so far: 1 outdated."
    ]
    assert reviewing.findings(pull) == {1: "outdated"}
    assert pull.reviews == []
    assert pull.reactions == set()


def test_after_a_push_only_the_changed_lines_are_read_and_a_person_gets_a_whole_review(reviewing):
    pull = propose(reviewing)
    reviewing.script(call("github_get_diff", path="other.py"), then="Done.")
    push(
        reviewing, pull, {"long.py": LONG.replace("line_150 = 150", "line_150 = None"), "more.py": "y = 2\n"}
    )
    read = diff_read(reviewing)
    assert "  151 +line_150 = None" in read
    assert "+y = 2" in read
    assert [text for text in ("line_10 =", "untouched", "1 / 0") if text in read] == []
    assert "untouched" in reviewing.model.prompts[-1].results[0]
    assert reviewing.findings(pull) == {1: "held"}

    reviewing.finds()
    reviewing.ask("bob", "@helper /review", pull)
    assert "untouched" in diff_read(reviewing)
    assert len(reviewing.replies(pull)) == 2


def test_a_rebase_that_changes_nothing_calls_no_model_and_a_force_push_back_is_reviewed(ruled):
    ruled.rules(ON_OPEN, ON_PUSH)
    ruled.finds()
    pull, git = propose(ruled), ruled.repo.git
    git.push("main", {"elsewhere.py": "z = 3\n"})
    move_head(ruled, pull, rebased := git.write(git.branches["main"], FILES))
    assert len(ruled.model.prompts) == 1
    assert rebased[:7] in ruled.replies(pull)[0]

    ruled.finds(("c.py", 1, "It divides by zero."))
    push(ruled, pull, {"c.py": "1 / 0\n"})
    move_head(ruled, pull, rebased)
    (notice,) = ruled.replies(pull)
    assert notice.startswith(f"I reviewed {rebased[:7]}")
    assert ruled.findings(pull) == {1: "outdated"}


def test_what_was_broken_off_or_forgotten_is_read_after_a_push(reviewing):
    reviewing.model.script = lambda prompt: ended("length", "Hm")
    pull = propose(reviewing)
    assert reviewing.replies(pull)[0].startswith("I could review nothing")
    reviewing.finds(("new.py", 1, "It divides by zero."))
    push(reviewing, pull, {"more.py": "y = 2\n"})
    assert "untouched" in diff_read(reviewing)

    reviewing.ask("boss", "@helper /forget", pull)
    assert "hold no findings" in reviewing.replies(pull)[0]
    reviewing.finds()
    push(reviewing, pull, {"more.py": "y = 3\n"})
    assert "untouched" in diff_read(reviewing)


def test_a_finding_that_a_guard_elsewhere_has_mended_can_be_marked_outdated(reviewing):
    pull = propose(reviewing)
    assert "mark_mended" not in reviewing.model.prompts[0].tools
    reviewing.script(call("mark_mended", id=9), call("mark_mended", id=1), then="Done.")
    push(reviewing, pull, {"guard.py": GUARDED})
    assert "No finding 9 is held" in reviewing.model.prompts[-1].results[0]
    assert reviewing.findings(pull) == {1: "outdated"}
    assert "no findings to hold" in reviewing.replies(pull)[0]


def test_a_strangers_push_can_mend_a_finding_only_in_the_file_that_it_changes(reviewing):
    pull = propose(reviewing, "mallory", fork=True)
    reviewing.script(call("mark_mended", id=1), then="Done.")
    for path, state in (("README.md", "held"), ("new.py", "outdated")):
        push(reviewing, pull, {path: GUARDED})
        assert reviewing.findings(pull) == {1: state}


def test_the_notice_is_no_outside_text_is_shown_to_no_turn_and_follows_a_publication(reviewing):
    pull = propose(reviewing)
    reviewing.later(seconds=2)
    calls = call("github_get_comments"), call("github_create_issue", title="Follow up")
    assert reviewing.do(*calls, thread=pull)[1].startswith("Done")
    assert "I reviewed" not in reviewing.model.prompts[-1].text
    reviewing.ask("bob", "@helper /publish", pull)
    assert reviewing.replies(pull)[0].endswith("hold no more findings.\n\nFindings so far: 1 published.")
