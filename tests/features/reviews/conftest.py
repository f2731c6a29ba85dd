import pytest

from tests.support.reviews import THREE_FINDINGS, propose_division, review


@pytest.fixture
def reviewed(parts):
    """A pull request for which three findings are held: two in its diff, and the third outside it."""
    pull = propose_division(parts)
    review(parts, pull, *THREE_FINDINGS)
    return pull
