"""A trial makes up the event that would set a rule off in a thread."""

import pytest

from ghconv.domain.messages import Assigned, CiFailed, LabelAdded, Pushed, Scheduled
from ghconv.domain.threads import ThreadRef
from ghconv.features.rules.events import for_a_trial
from tests.features.rules.listener import HOURLY, rule
from tests.support.ruled import CI, TRIAGE
from tests.support.values import some_settings


@pytest.fixture
def made_up(parts):
    def make_up(written, thread=None, *, is_named=False):
        """Returns what has happened in the made-up event, or why there is none."""
        github, (tried,) = parts.app.github, some_settings(on=[written]).on
        issue = parts.run(github.issue(ThreadRef("acme/widgets", (thread or parts.issue).number)))
        repo = parts.run(github.repo("acme/widgets"))
        found = parts.run(for_a_trial(github, tried, repo, issue, is_named=is_named))
        return found if isinstance(found, str) else found.what

    return make_up


def test_in_an_issue(parts, made_up):
    labelled, assigned = rule("label_added", label="bug"), rule("assigned")
    assert made_up(labelled).startswith("it lacks the label bug")
    assert made_up(labelled, is_named=True) == LabelAdded("bug")
    assert made_up(assigned).startswith("helper is not assigned")
    assert made_up(assigned, is_named=True) == Assigned("helper")
    assert made_up(HOURLY) == Scheduled("hourly")
    assert made_up(CI | {"thread": 1}) == CiFailed(parts.repo.git.branches["main"], "main")


def test_in_a_pull_request(parts, made_up):
    pull = parts.github.propose(parts.repo, "alice", "A change", {"a.py": "a\n"})
    assert made_up(rule("pull_request_pushed"), pull) == Pushed(pull.head_sha)
    assert made_up(TRIAGE, pull) == "it is for issues"
    assert made_up(HOURLY, pull) == "its thread is acme/widgets#1"
