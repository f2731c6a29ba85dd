import pytest

from ghconv.domain.checks import Check, Checks


@pytest.mark.parametrize(
    ("states", "overall"),
    [
        pytest.param(["success", "in_progress"], "pending", id="one still runs"),
        pytest.param(["failure", "in_progress"], "failure", id="one has failed already"),
    ],
)
def test_the_state_of_checks_that_have_not_all_ended(states, overall):
    checks = tuple(Check(name="test", state=state) for state in states)
    assert Checks("a" * 40, checks).state == overall
