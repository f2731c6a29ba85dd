from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ghconv.cli.options import Config, Json, choice, load, read
from ghconv.cli.output import notice, on_terminal, print_json, print_table
from ghconv.cli.views import dollars
from ghconv.domain.spend import Usage

if TYPE_CHECKING:
    from ghconv.db.database import Database

_GROUPS = ("day", "repo", "person", "thread", "model")


def usage(
    by: Annotated[str | None, Option(metavar="|".join(_GROUPS), help="Only this table.")] = None,
    days: Annotated[int, Option(min=1, max=36500, metavar="N", help="How far back, today included.")] = 30,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Report what the model has cost, by day, repository, person, thread and model. Days are UTC.

    \b
    Examples:
      ghconv usage
      ghconv usage --by person --days 1
    """
    by = by and choice("--by", by.lower().replace("repository", "repo"), *_GROUPS)
    groups: tuple[Any, ...] = (by,) if by else _GROUPS
    from ghconv.agent.spend import Spend

    async def query(store: "Database") -> dict[str, list[Usage]]:
        return {group: await Spend(store).usage(group, days) for group in groups}

    tables = read(load(config), query)
    if as_json:
        rows = {
            g: [{g: row.name} | {k: v for k, v in vars(row).items() if k != "name"} for row in table]
            for g, table in tables.items()
        }
        return print_json(rows[groups[0]] if by else rows)
    if not any(tables.values()):
        return notice("The model has not been called in that time.")
    for group, table in tables.items():
        shown = table if by or group == "day" else table[:10]
        cells = ((row.name or "(chat)", row.calls, row.tokens, dollars(row)) for row in shown)
        print_table((group, "calls", "tokens", "cost"), cells)
        if on_terminal() or not by:
            print()
    return None
