import pytest

from tests.features.reviews.inbox.inboxes import add_inbox, hold_findings


@pytest.fixture
def inbox(parts):
    return add_inbox(parts)


@pytest.fixture
def pull(parts, inbox):
    return hold_findings(parts)


@pytest.fixture
def box(inbox, pull):
    """The issue that shows the pull request's findings."""
    (box,) = inbox.threads
    return box
