"""A mandate is a member's standing order, which lets a turn make some writes without asking again."""

from ghconv.agent.turn import Turn, TurnState
from ghconv.domain.operations import Operation


class Mandate(TurnState):
    """Stands for no order. A turn that has one is given a subclass, in `Turn.states` under this class.

    An order lifts only the waits that ghconv has by default. It lifts none for outside text, and none that
    the operator has written.
    """

    async def covers(self, turn: Turn, write: Operation) -> bool:
        """Says whether the order has approved a write. Raises `DeniedError` for one that it rules out."""
        return False

    def has_branch(self, repo: str, branch: str) -> bool:
        """Says whether the order has handed this branch over, although it may be a person's."""
        return False

    def reason_to_wait(self, write: Operation) -> str | None:
        """Says why a write waits under this order, although it would not in another turn."""
        return None

    def explain(self, turn: Turn, write: Operation, waits_because: str) -> str:
        """Adds to the reason for a wait whatever else approving the write will allow."""
        return waits_because
