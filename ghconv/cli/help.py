"""Lists commands in `--help`. Typer alone would put them in one list, and cut long descriptions short."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from typer.core import TyperGroup


class CommandGroup(TyperGroup):
    """Lists each command with the whole first sentence of its help, on as many lines as that takes."""

    def sections(self) -> Mapping[str, Iterable[str]]:
        """Returns the names of the commands under each heading."""
        return {"Commands": self.commands}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        shown = {name: command for name, command in self.commands.items() if not command.hidden}
        width = max(map(len, shown), default=0)  # All sections share it, so that their columns line up.
        for heading, names in self.sections().items():
            rows = [(n.ljust(width), shown[n].get_short_help_str(sys.maxsize)) for n in names if n in shown]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
