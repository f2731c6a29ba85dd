"""A review says "no findings" only of what it read to a normal end."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call

THREAD = "acme/widgets#2"
GUARDED = """\
def total(price, count):
    n = 0
    if not count:
        return 0
    n += price / count

    return n
"""
UNGUARDED = GUARDED.replace("    if not count:\n        return 0\n", "")
NIT, CRASH = "`n` is a poor name for the sum.", "With count 0 this raises ZeroDivisionError."


def finding(line, body, **more):
    return call("report_finding", path="a.py", line=line, severity="high", body=body, **more)


def review(team, pull, *calls):
    team.script(*calls, then="Done")
    team.ask("alice", "@helper /review", pull)
    return team.replies(pull)[-1]


def findings(team):
    return team.cli("reviews", "show", THREAD, "--json").json["findings"]


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "Totals", {"a.py": GUARDED})


@pytest.mark.parametrize("files", [{"poetry.lock": "x\n"}, {"logo.png": "\0"}, {}], ids=str)
def test_with_nothing_to_read_it_says_that_nothing_was_reviewed(team, files):
    reply = review(team, team.github.propose(team.repo, "bob", "A", files))
    assert (reply.startswith("I could review nothing"), "no findings" in reply) == (True, False)
    assert team.model.prompts == []


def test_a_part_that_fails_is_named_and_the_others_are_read(team):
    files = {f"{name}.py": f"{name} = 1\n" * 5000 for name in "ab"}
    pull = team.github.propose(team.repo, "bob", "A", files)
    too_long = Response(400, {"error": {"code": "context_length_exceeded"}})
    team.model.script = lambda prompt: too_long if "+a = 1" in prompt.text else "Done"
    result = team.cli("reviews", "run", THREAD)
    (reply,) = team.replies(pull)
    assert (result.code, "no findings" in reply) == (1, False)
    assert ("I reviewed only 1 file" in reply, "Not read: `a.py`" in reply) == (True, True)


def test_a_finding_on_a_blank_line_is_put_to_the_model_and_the_others_stay(team, pull):
    team.github.push(pull, {"a.py": f"{GUARDED}\n"})
    reply = review(team, pull, finding(5, CRASH), finding(8, "Blank"), finding(6, "Blank"), finding(2, NIT))
    assert ["is blank" in result for result in team.model.prompts[-1].results] == [False, True, True, False]
    assert "holding 2 findings" in reply


@pytest.mark.parametrize(
    ("calls", "lost"),
    [
        ([finding(99, CRASH)], True),
        ([finding(99, CRASH), finding(2, NIT)], True),
        ([call("report_findings", path="a.py", body=CRASH)], True),
        ([finding(99, CRASH), finding(5, CRASH)], False),
    ],
)
def test_a_finding_that_the_model_gave_up_on_is_named(team, pull, calls, lost):
    reply = review(team, pull, *calls)
    assert ("no findings" in reply, "Needs a look: `a.py`" in reply) == (False, lost)


@pytest.mark.parametrize(
    ("words", "clean"),
    [
        ("Line 5 of a.py divides by zero when count is 0.", False),
        ("I'm sorry, but I can't help with that.", False),
        ("Let me read the file first.", False),
        ('{"name": "github_get_file", "arguments": {"path": "a.py"}}', False),
        ("The guard covers it.\n\n**Done.**", True),
        ("No issues found.", True),
    ],
)
def test_a_review_is_clean_only_if_the_model_says_that_it_is_done(team, pull, words, clean):
    team.model.script = lambda prompt: words
    team.ask("alice", "@helper /review", pull)
    assert ("no findings" in team.replies(pull)[0], len(team.model.prompts)) == (clean, 1 if clean else 2)


@pytest.mark.parametrize(
    ("pushed", "line", "body", "expected"),
    [
        pytest.param(UNGUARDED, 3, CRASH, [("held", None)], id="another fault once the guard is gone"),
        pytest.param(f"import os\n{GUARDED}", 6, NIT, [], id="the same point"),
        pytest.param(UNGUARDED, 3, NIT, [("held", 1)], id="the same point, which may be right now"),
        pytest.param(GUARDED, 5, "Call the sum `total`.", [("held", 1)], id="code cannot tell"),
    ],
)
def test_only_the_same_point_stays_dismissed(team, pull, pushed, line, body, expected):
    review(team, pull, finding(5, NIT))
    team.cli("reviews", "dismiss", THREAD, 1)
    team.github.push(pull, {"a.py": pushed})
    review(team, pull, finding(line, body))
    assert [(each["state"], each["repeats"]) for each in findings(team)[1:]] == expected


def test_a_possible_repeat_is_published_only_by_its_id(team, pull):
    review(team, pull, finding(5, NIT))
    team.cli("reviews", "dismiss", THREAD, 1)
    review(team, pull, finding(5, CRASH))
    assert "possibly a repeat of 1" in team.cli("reviews", "show", THREAD).out
    team.cli("reviews", "publish", THREAD, "--yes")
    team.ask("alice", "@helper /publish", pull)
    assert (pull.reviews, "`/publish 2`" in team.replies(pull)[-1]) == ([], True)
    team.ask("alice", "@helper /publish 2", pull)
    assert len(pull.review_comments) == 1


def test_a_deletion_can_be_suggested_and_the_review_says_only_who_published_it(team, pull):
    review(team, pull, finding(2, "Unused", suggest_deletion=True), finding(5, CRASH, suggestion=""))
    assert "use suggest_deletion" in team.model.prompts[-1].results[1]
    team.ask("alice", "@helper /publish", pull)
    assert ["```suggestion\n```" in comment.body for comment in pull.review_comments] == [True, False]
    assert pull.reviews[0].body.startswith("2 findings from an automated review, published as alice asked.")


def test_no_suggestion_holds_or_replaces_a_mask(team, pull):
    team.github.push(pull, {"a.py": f"call('ghp_{'a1B2' * 9}', retries=0)\n"})
    review(team, pull, finding(1, "Retry", suggestion="call('[redacted]', retries=3)"))
    assert [each["suggestion"] for each in findings(team)] == [None]
    assert b"a1B2" not in team.on_disk()


def test_a_review_can_read_the_diff_of_a_file_that_it_skips(team, pull):
    team.github.push(pull, {"vendor/lib.py": "vendored = 1\n"})
    review(team, pull, call("github_get_diff", path="vendor/lib.py"), call("github_get_diff", page=9))
    vendored, beyond = team.model.prompts[-1].results
    assert ("+vendored = 1" in vendored, "no such page" in beyond) == (True, True)
