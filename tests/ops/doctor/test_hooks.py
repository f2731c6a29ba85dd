from dataclasses import replace

import pytest

from ghconv.domain.github_setup import EVENTS, HookSetup
from ghconv.ops.doctor.hooks import hook_problem

GOOD = HookSetup(url="https://bot.test/in", active=True, content_type="json", events=EVENTS, statuses=(202,))


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        pytest.param({"active": False}, "Switch it on", id="switched off"),
        pytest.param({"content_type": "form"}, "application/json", id="sends forms"),
        pytest.param({"events": ("issues",)}, "lacks the events issue_comment", id="lacks events"),
        pytest.param({"statuses": (403, 202)}, "webhook_secret again", id="a wrong secret"),
        pytest.param({"statuses": (404,)}, "end in webhook_path", id="a wrong path"),
        pytest.param({"statuses": (0,)}, "got no answer", id="nothing listens"),
    ],
)
def test_each_problem_comes_with_its_remedy(changes, remedy):
    assert remedy in hook_problem(replace(GOOD, **changes), EVENTS)


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"events": ("*",)}, id="all events"),
        pytest.param({"statuses": ()}, id="no delivery yet"),
        pytest.param({"statuses": (202, 503)}, id="an older delivery failed"),
    ],
)
def test_what_is_no_problem(changes):
    assert hook_problem(replace(GOOD, **changes), EVENTS) is None
