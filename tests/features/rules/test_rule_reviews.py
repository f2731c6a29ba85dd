"""A rule reviews on open and on push, reads only what is new, and keeps one notice current."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.features.reviews import patches
from ghconv.features.reviews.patches import patch_between
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import ended
from tests.support.ruled import ON_OPEN, ON_PUSH
from tests.support.team import stored_then

pytestmark = pytest.mark.postgres
LONG = "".join(f"line_{number} = {number}\n" for number in range(200))
FILES = {"new.py": "x = 1 / 0\n", "long.py": LONG, "other.py": "untouched = True\n"}


@pytest.fixture
def reviewing(ruled):
    ruled.rules(ON_OPEN, ON_PUSH)
    ruled.finds(("new.py", 1, "It divides by zero."))
    return ruled


def diff_read(team):
    return team.model.prompts[-1].text.rpartition("<gh-diff")[2]


def test_findings_are_held_and_one_notice_is_kept_current(either_way):
    team = either_way
    team.rules(ON_OPEN, ON_PUSH)
    team.finds(("new.py", 1, "It divides by zero."))
    pull = team.propose(FILES)
    first = pull.head_sha[:7]
    assert team.replies(pull) == [
        f"I reviewed {first} and am holding 1 finding for a person to read: "
        "`ghconv reviews show acme/widgets#2`. "
        "A member can then have me `/publish` or `/dismiss`."
    ]
    team.finds()
    team.push(pull, {"new.py": "x = 1\n"})
    assert team.replies(pull) == [
        f"I reviewed {pull.head_sha[:7]} and have no findings to hold.\n\n"
        f"After {first}, I read only what had changed. Findings so far: 1 outdated."
    ]
    assert (team.findings(pull), pull.reviews, pull.reactions) == ({1: "outdated"}, [], set())


def test_after_a_push_only_the_changed_lines_are_read_with_their_real_numbers(reviewing):
    pull = reviewing.propose(FILES)
    reviewing.script(call("github_get_diff", path="other.py"), then="Done.")
    reviewing.push(pull, {"long.py": LONG.replace("line_150 = 150", "line_150 = None"), "more.py": "y = 2\n"})
    read = reviewing.model.prompts[-1].messages[1]["content"].rpartition("<gh-diff")[2]
    assert ("  151 +line_150 = None" in read, "+y = 2" in read) == (True, True)
    assert [text for text in ("line_10 =", "untouched", "1 / 0") if text in read] == []
    assert "untouched" in reviewing.model.prompts[-1].results[0]
    assert reviewing.findings(pull) == {1: "held"}


def test_a_rebase_that_changes_nothing_calls_no_model(reviewing):
    pull = reviewing.propose(FILES)
    git, calls = reviewing.repo.git, len(reviewing.model.prompts)
    git.push("main", {"elsewhere.py": "z = 3\n"})
    git.branches[pull.head] = git.write(git.branches["main"], FILES)
    reviewing.github.branch_moved(reviewing.repo, pull.head, "alice")
    reviewing.notice()
    assert (len(reviewing.model.prompts), pull.head_sha[:7] in reviewing.replies(pull)[0]) == (calls, True)


def test_what_an_earlier_review_broke_off_is_read_after_a_push(reviewing):
    reviewing.model.script = lambda prompt: ended("length", "Hm")
    pull = reviewing.propose(FILES)
    assert reviewing.replies(pull)[0].startswith("I could review nothing")
    reviewing.finds()
    reviewing.push(pull, {"more.py": "y = 2\n"})
    assert "untouched" in diff_read(reviewing)


def test_a_finding_that_a_guard_elsewhere_has_mended_can_be_marked_outdated(reviewing):
    pull = reviewing.propose(FILES)
    assert "mark_mended" not in reviewing.model.prompts[0].tools
    reviewing.script(call("mark_mended", id=9), call("mark_mended", id=1), then="Done.")
    reviewing.push(pull, {"new.py": "raise SystemExit\nx = 1 / 0\n"})
    assert "No finding 9 is held" in reviewing.model.prompts[-1].results[0]
    assert (reviewing.findings(pull), "no findings to hold" in reviewing.replies(pull)[0]) == (
        {1: "outdated"},
        True,
    )


def test_a_person_who_asks_gets_a_whole_review_and_a_reply_of_their_own(reviewing):
    pull = reviewing.propose(FILES)
    reviewing.finds()
    reviewing.ask("bob", "@helper /review", pull)
    assert ("untouched" in diff_read(reviewing), len(reviewing.replies(pull))) == (True, 2)


def test_the_notice_is_no_outside_text_and_follows_a_publication(reviewing):
    pull = reviewing.propose(FILES)
    assert reviewing.do(call("github_create_issue", title="Follow up"), thread=pull)[0].startswith("Done")
    reviewing.ask("bob", "@helper /publish", pull)
    assert reviewing.replies(pull)[0].endswith("hold no more findings.\n\nFindings so far: 1 published.")


def test_a_notice_whose_answer_was_lost_is_not_posted_twice(reviewing):
    reviewing.github.interfere("POST .*/comments$", stored_then(Response(502)))
    pull = reviewing.github.propose(reviewing.repo, "alice", "A change", FILES)
    reviewing.hear()
    reviewing.finds()
    reviewing.github.push(pull, {"new.py": "x = 1\n"})
    reviewing.later(minutes=2)
    reviewing.notice()
    assert [reply[:18] for reply in reviewing.replies(pull)] == [f"I reviewed {pull.head_sha[:7]}"]


def test_after_forgetting_the_next_push_is_read_whole(reviewing):
    pull = reviewing.propose(FILES)
    reviewing.ask("boss", "@helper /forget", pull)
    assert "hold no findings" in reviewing.replies(pull)[0]
    reviewing.finds()
    reviewing.push(pull, {"more.py": "y = 2\n"})
    assert "untouched" in diff_read(reviewing)


def test_words_after_the_command_say_what_to_look_at(ruled):
    ruled.rules(ON_OPEN | {"do": "/review Look at the locking."})
    ruled.finds()
    ruled.propose()
    assert "Review this part. Look at the locking." in ruled.model.prompts[0].text


LINES = st.lists(st.sampled_from("abcdefgh"), max_size=30)


@given(LINES, LINES)
def test_a_patch_between_two_versions_numbers_its_lines_as_the_new_one_does(old, new):
    patch = patch_between(old, new)
    rows = [(number, line) for number, line in patches.rows(patch) if patch]
    assert all(new[number - 1] == line[1:] for number, line in rows if number)
    signs = [line[0] for _, line in rows]
    assert (signs.count("+") - signs.count("-"), bool(patch)) == (len(new) - len(old), old != new)


@pytest.mark.parametrize(("path", "state"), [("README.md", "held"), ("new.py", "outdated")])
def test_a_strangers_push_can_mend_a_finding_only_in_the_file_that_it_changes(reviewing, path, state):
    pull = reviewing.propose(login="mallory", fork=True)
    reviewing.script(call("mark_mended", id=1), then="Done.")
    reviewing.push(pull, {path: "raise SystemExit\nx = 1 / 0\n"})
    assert reviewing.findings(pull) == {1: state}


def test_a_force_push_back_to_an_earlier_head_is_reviewed(either_way):
    team = either_way
    team.rules(ON_OPEN, ON_PUSH)
    team.finds()
    pull = team.propose()
    team.push(pull, {"b.py": "1\n"})
    earlier = pull.head_sha
    team.finds(("c.py", 1, "It divides by zero."))
    team.push(pull, {"c.py": "1 / 0\n"})
    team.repo.git.branches[pull.head] = earlier
    team.github.branch_moved(team.repo, pull.head, "alice")
    team.notice()
    (notice,) = team.replies(pull)
    assert (notice.startswith(f"I reviewed {earlier[:7]}"), team.findings(pull)) == (True, {1: "outdated"})


def test_two_rules_for_one_event_share_one_review(ruled):
    ruled.rules(
        ON_OPEN | {"do": "/review Mind locks."}, ON_OPEN | {"name": "two", "do": "/review Mind speed."}
    )
    ruled.finds()
    ruled.propose()
    (prompt,) = ruled.model.prompts
    assert "Mind locks. Mind speed." in prompt.text


def test_a_turn_is_not_shown_the_notice_since_it_is_rewritten(reviewing):
    pull = reviewing.propose()
    reviewing.do(call("github_get_comments"), thread=pull)
    assert ("I reviewed" in reviewing.replies(pull)[0], "I reviewed" in reviewing.model.prompts[-1].text) == (
        True,
        False,
    )
