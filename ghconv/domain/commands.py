from dataclasses import dataclass

COMMANDS = ("help", "status", "review", "publish", "approve", "deny", "stop", "close", "reopen", "forget")
FOR_ANYONE = ("help", "status")
FOR_ADMINS = ("close", "reopen", "forget")


@dataclass(frozen=True)
class Command:
    """`@bot /name words`, which code answers with no model."""

    name: str
    words: str = ""

    @property
    def takes_its_turn(self) -> bool:
        """The others do not wait for the turns before them."""
        return self.name in ("review", "forget")


REVIEW = Command("review")
