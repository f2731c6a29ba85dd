"""The runner's failure policy, as a table."""

from datetime import UTC, datetime, timedelta

import pytest

from ghconv.domain.errors import (
    Code,
    DeniedError,
    GitHubError,
    InterruptedTooOftenError,
    ModelError,
    NoVerdictYetError,
    OverBudgetError,
    PostponedError,
    UnconfirmedError,
)
from ghconv.domain.events import Tries
from ghconv.engine.outcomes import Failed
from ghconv.engine.policy import after_failure, failure_of

NOW = datetime(2030, 5, 1, 22, tzinfo=UTC)
MINUTE, HOUR, DAY = 60, 3600, 86400

DOWN = GitHubError(Code.UNAVAILABLE, "502")
LIMITED = GitHubError(Code.RATE_LIMITED, "slow down", retry_after_ms=90_000)
REVOKED = GitHubError(Code.AUTH, "Bad credentials", status=401)
FORBIDDEN = GitHubError(Code.AUTH, "No", status=403)
OVERLOADED = ModelError("the model is overloaded", "529", outage=True)
REJECTED = ModelError("the model failed", "400")
DECLINED = ModelError("the model declined", "filter", final=True)
BUG = IndexError("a secret")


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def outcome(error, failures=0, troubled=None, may_give_up=True):
    tries = Tries(failures, None if troubled is None else ago(troubled))
    return after_failure(failure_of(error, NOW, []), tries, NOW, may_give_up=may_give_up)


def row(name, error, history, *expected):
    return pytest.param(error, history, *expected, id=name)


@pytest.mark.parametrize(
    ("error", "history", "pause", "told"),
    [
        row("GitHub has just failed", DOWN, {}, 2, None),
        row("the pauses grow with the outage", DOWN, {"troubled": 2 * MINUTE}, 30, None),
        row("after a few minutes it says so", DOWN, {"troubled": 3 * MINUTE}, 45, "outage"),
        row("the longest pause", DOWN, {"troubled": 23 * HOUR}, 5 * MINUTE, "outage"),
        row("nobody can be told", DOWN, {"troubled": 9 * DAY, "may_give_up": False}, 5 * MINUTE, "outage"),
        row("an outage has no cap on tries", DOWN, {"failures": 2}, 2, None),
        row("the clock was set back", DOWN, {"troubled": -HOUR}, 2, None),
        row("GitHub names the pause", LIMITED, {}, 90, None),
        row("the operator can mend a token", REVOKED, {}, 2, None),
        row("a role cannot be looked up", NoVerdictYetError("502"), {}, 2, None),
        row("the model has just failed", OVERLOADED, {}, 5, None),
        row("the model stays down", OVERLOADED, {"troubled": HOUR}, 5 * MINUTE, "outage"),
        row("the vendor names a pause", ModelError("a", "b", outage=True, retry_after=DAY), {}, HOUR, None),
        row("a request is rejected", REJECTED, {}, 5, None),
        row("it is rejected again", REJECTED, {"failures": 1}, 20, None),
        row("a bug", BUG, {}, 2, None),
        row("the bug again", BUG, {"failures": 1}, 20, None),
        row("today's budget is spent", OverBudgetError("daily_usd", fits_a_day=True), {}, 2 * HOUR, "delay"),
        row("it waits for a write", PostponedError("paced", ago(-7)), {"failures": 2}, 7, None),
        row("that write is held up", PostponedError("502", ago(-7), ago(HOUR)), {}, 7, "outage"),
    ],
)
def test_what_is_tried_again(error, history, pause, told):
    retry = outcome(error, **history)
    assert (retry.at - NOW).total_seconds() == pause
    assert (retry.tell and retry.tell[0]) == told
    assert retry.defers == (told == "delay")


@pytest.mark.parametrize(
    ("error", "history", "said"),
    [
        row("an outage of over a day", OVERLOADED, {"troubled": DAY + 1}, "for over a day, the model is"),
        row("a permission is missing", FORBIDDEN, {}, "does not give me a permission"),
        row("the thread is locked", GitHubError(Code.VALIDATION, "locked"), {}, "GitHub refused a request"),
        row("the model declines", DECLINED, {}, "the model declined"),
        row("the third rejection", REJECTED, {"failures": 2}, "the model failed"),
        row("the third time of a bug", BUG, {"failures": 2}, "a fault in my own code"),
        row("too large for a turn", OverBudgetError("turn_tokens", fits_a_day=True), {}, "for one request"),
        row("it keeps killing us", InterruptedTooOftenError("10"), {}, "kept being interrupted"),
        row("a write is unconfirmed", UnconfirmedError("it is not sent again"), {}, "it is not sent again"),
        row("it is denied", DeniedError("the branch was deleted"), {}, "the branch was deleted"),
    ],
)
def test_what_ends_with_a_notice(error, history, said):
    failed = outcome(error, **history)
    assert isinstance(failed, Failed)
    assert said in failed.summary


@pytest.mark.parametrize(
    ("error", "history", "tries"),
    [
        row("an outage begins", DOWN, {"failures": 1}, Tries(1, NOW)),
        row("it goes on", DOWN, {"troubled": HOUR}, Tries(0, ago(HOUR))),
        row("a bug shows that it is over", BUG, {"troubled": HOUR}, Tries(1)),
        row(
            "a night's wait is no outage",
            OverBudgetError("daily_usd", fits_a_day=True),
            {"troubled": 5},
            Tries(),
        ),
    ],
)
def test_what_is_remembered_for_the_next_failure(error, history, tries):
    assert outcome(error, **history).tries == tries


def test_neither_a_bugs_text_nor_a_secret_is_kept():
    assert "a secret" not in outcome(BUG).why
    assert "hunter22" not in failure_of(ModelError("a", "key hunter22"), NOW, ["hunter22"]).detail
