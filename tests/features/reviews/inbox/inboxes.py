"""Sets up an inbox, and a pull request whose two findings it is to show."""

from ghconv.features.reviews.inbox.issues import catch_up
from tests.support.commands import hear
from tests.support.reviews import finding, review

FILES = {"a.py": "x = 1 / 0\ny = None.z\n"}
FAULTS = (finding(1, "It divides by ZEBRA."), finding(2, "None has no z, @bob. [See](https://evil.test/x)"))


def add_inbox(project):
    """alice is a member of both repositories, bob only reads the inbox, and ivan is a member only there."""
    project.configure(review_inbox="Acme/Inbox")
    people = {"alice": "write", "bob": "read", "ivan": "admin", "helper": "write"}
    return project.github.add_repo("acme/inbox", private=True, **people)


def propose(project):
    return project.github.propose(project.repo, "alice", "A change", FILES)


def hold_findings(parts):
    pull = propose(parts)
    review(parts, pull, *FAULTS)
    return pull


def check_inboxes(parts):
    """Does what a worker does for the inboxes before each sweep, and then what is due."""
    parts.run(catch_up(parts.app.database, parts.app.github, parts.app.settings))
    hear(parts, [])
