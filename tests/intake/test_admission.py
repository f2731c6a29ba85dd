import pytest

from ghconv.domain.checks import no_thread
from ghconv.domain.messages import (
    Assigned,
    Hint,
    Kind,
    LabelAdded,
    Pushed,
    ReviewLabelAdded,
    WorkflowFailed,
    edit_of,
)
from ghconv.domain.people import Person
from ghconv.intake.admission import admitted, as_stored, may_address, reason_to_drop
from tests.support.values import ALICE, MORNING, a_message, a_repo, a_thread, some_settings

ISSUE, PULL, NOWHERE = a_thread(), a_thread(is_pull=True), no_thread(a_repo(), MORNING)
ON_LABEL = {"event": "label_added", "label": "bug", "do": "Look."}
ON_CI = {"event": "ci_failed", "do": "Look."}


def done(act, thread=PULL):
    return act.message(thread, ALICE, MORNING)


@pytest.mark.parametrize(
    ("label", "thread", "stored"),
    [
        pytest.param(" AI-Review", PULL, ReviewLabelAdded, id="the review label"),
        pytest.param("ai-review", ISSUE, LabelAdded, id="the review label on an issue"),
        pytest.param("bug", PULL, LabelAdded, id="another label"),
    ],
)
def test_only_the_review_label_on_a_pull_request_is_stored_as_that(label, thread, stored):
    assert as_stored(done(ReviewLabelAdded(label), thread), some_settings()).what == stored(label)


@pytest.mark.parametrize(
    ("message", "rules", "reason"),
    [
        (
            a_message(thread=a_thread(repo=a_repo(name="other/repo"))),
            [],
            "other/repo is not in allowed_repos",
        ),
        (done(Pushed("abc")), [ON_CI], "no rule for acme/widgets has the event pull_request_pushed"),
        (done(Assigned("helper")), [], "no rule for acme/widgets has the event assigned"),
        (done(Hint("{}"), NOWHERE), [], "no rule for acme/widgets has the event ci_failed"),
        (done(LabelAdded("docs")), [ON_LABEL], "the label docs is not review_label on a pull request"),
    ],
)
def test_what_is_dropped(message, rules, reason):
    assert reason_to_drop(message, some_settings(on=rules)).startswith(reason)
    assert admitted([message], some_settings(on=rules)) == []


@pytest.mark.parametrize(
    ("message", "rules"),
    [
        pytest.param(a_message(), [], id="a comment"),
        pytest.param(done(ReviewLabelAdded("ai-review")), [], id="the review label"),
        pytest.param(done(Hint("{}")), [], id="a hint in a thread"),
        pytest.param(done(Hint("{}"), NOWHERE), [ON_CI], id="a hint about CI"),
        pytest.param(done(WorkflowFailed("abc", "main"), NOWHERE), [ON_CI], id="a failed workflow"),
        pytest.param(done(LabelAdded("Bug")), [ON_LABEL], id="a rule's label"),
    ],
)
def test_what_is_kept(message, rules):
    assert admitted([message], some_settings(on=rules)) == [message]


@pytest.mark.parametrize(
    ("message", "settings", "may"),
    [
        pytest.param(a_message("@Helper hi"), {}, True, id="its name"),
        pytest.param(a_message("Hi"), {}, False, id="no name"),
        pytest.param(a_message("Hi"), {"respond": "always"}, True, id="it always responds"),
        pytest.param(
            a_message("", kind=Kind.OPENED, thread=a_thread(title="@helper")), {}, True, id="a title"
        ),
        pytest.param(a_message("Hi", lane=7), {}, True, id="a reply in a lane"),
        pytest.param(done(ReviewLabelAdded("ai-review")), {}, True, id="the review label"),
        pytest.param(done(LabelAdded("bug")), {"on": [ON_LABEL]}, True, id="a rule's event"),
        pytest.param(a_message(author=Person("ci[bot]", 9, is_bot=True)), {}, False, id="a bot"),
        pytest.param(edit_of(a_message(), ALICE), {"respond": "always"}, False, id="an edit"),
    ],
)
def test_whose_payload_is_kept_until_its_verdict(message, settings, may):
    assert may_address(message, "helper", some_settings(**settings)) == may
