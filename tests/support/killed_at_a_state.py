"""Runs ghconv, and kills it just before or just after the commit that brings a message to a state.

Usage: python killed_at_a_state.py before|after STATE COMMAND...
"""

import os
import signal
import sys

from sqlalchemy import text

from ghconv.cli.main import main
from ghconv.db.sqlite import Sqlite

# A request's state is that of its event, of its task, or of its reply while that is being sent.
REACHED = text(
    "SELECT 1 FROM events WHERE state = :state UNION SELECT 1 FROM tasks WHERE state = :state"
    " UNION SELECT 1 FROM effects WHERE state || ' ' || :state IN ('sending sending', 'done posted')"
)

when, state, *command = sys.argv[1:]
transact = Sqlite.transact


async def transact_and_die(self, work):
    reached = False

    def watched(db):
        nonlocal reached
        result = work(db)
        reached = bool(db.scalar(REACHED, {"state": state}))
        if reached and when == "before":
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    result = await transact(self, watched)
    if reached:
        os.kill(os.getpid(), signal.SIGKILL)
    return result


Sqlite.transact = transact_and_die
main(command)
