"""A rule is read as people type it, and a wrong one is refused with its remedy."""

import re

import pytest

from ghconv.domain.errors import UsageError
from tests.support.ruled import CI, TRIAGE
from tests.support.values import some_settings

SAY = {"do": "Say hello."}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (SAY | {"event": "issue_open"}, "Did you mean issue_opened?"),
        (SAY | {"event": "release_published"}, "The events are issue_opened, "),
        (SAY | {"event": ["issue_opened", "assigned"]}, "a rule has one event"),
        ({"event": "issue_opened"}, "in [[on]] number 2: a rule needs event and do"),
        (TRIAGE | {"lables": ["bug"]}, "Did you mean labels?"),
        (TRIAGE | {"repo": "acme/widgets"}, "Did you mean repos?"),
        (TRIAGE | {"model": "x"}, "It belongs at the top of the file"),
        (TRIAGE | {"label": "bug"}, "The labels that it may apply go in labels"),
        (TRIAGE | {"do": "/close"}, 'only the commands "/review" and "/finish"'),
        (TRIAGE | {"do": "/review"}, "cannot start a review"),
        ({"event": "pull_request_opened", "do": "@helper /review"}, 'Write do = "/review"'),
        (TRIAGE | {"repos": ["else/where"]}, "not in allowed_repos"),
        (TRIAGE | {"name": "ci"}, "two rules have the name ci"),
        (TRIAGE | {"daily_limit": -1}, "daily_limit"),
        (SAY | {"event": "label_added"}, "needs a label"),
        (SAY | {"event": "schedule", "cron": "0 9 * * *"}, "needs a thread"),
        (SAY | {"event": "schedule", "cron": "61 * * * *", "thread": 1}, "bad minute"),
        (SAY | {"event": "schedule", "cron": "* * * * * *", "thread": 1}, "five fields"),
        (SAY | {"event": "ci_failed", "thread": "the board"}, "in full"),
        (SAY | {"event": "ci_failed", "thread": "acme/widgets#1", "repos": ["acme/*"]}, "for that one alone"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_remedy(rule, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        some_settings(on=[CI, rule])


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        pytest.param({"on": TRIAGE}, "begin each rule with [[on]]", id="single brackets"),
        pytest.param({"rules": [TRIAGE]}, "Begin each rule with [[on]]", id="another name"),
    ],
)
def test_a_wrong_table_is_refused_with_its_remedy(settings, remedy):
    with pytest.raises(UsageError, match=re.escape(remedy)):
        some_settings(**settings)


def test_rules_are_read_as_people_type_them_and_get_names():
    typed = {
        "event": " Label_Added ",
        "do": " /Review ",
        "label": " Needs Review ",
        "labels": "bug, question",
    }
    thread = "https://github.com/Acme/Widgets/issues/1"
    board = SAY | {"event": "schedule", "cron": " 0  9 * * MON ", "thread": thread}
    first, second, schedule = some_settings(on=[typed, typed, board]).on
    assert first.name == "label_added-needs-review"
    assert first.labels == ("bug", "question")
    assert second.name == "label_added-needs-review-2"
    assert schedule.name == "schedule"
    assert schedule.cron == "0 9 * * MON"
    assert schedule.repos == ("acme/widgets",)
