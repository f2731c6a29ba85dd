"""Defines `approvals`, which lists, shows and decides the writes that wait."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Typer

from ghconv.cli.options import Config, Json, Yes, has_no_subcommand, load, read, run
from ghconv.cli.output import can_ask, confirm, notice, one_line, print_json, print_table
from ghconv.cli.views import effect_json, print_approval, require_done
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import GhconvError

if TYPE_CHECKING:
    from ghconv.settings import Settings

app = Typer(rich_markup_mode=None)

Id = Annotated[str, Argument(metavar="ID", help="From `ghconv approvals list`.")]


@app.callback(invoke_without_command=True)
def approvals(context: Context, as_json: Json = False, config: Config = None) -> None:
    """Writes that wait for a person."""
    if has_no_subcommand(context, as_json, config):
        list_approvals(as_json, config)


@app.command("list")
def list_approvals(as_json: Json = False, config: Config = None) -> None:
    """List the writes that wait, oldest first.

    \b
    Examples:
      ghconv approvals list --json
    """
    from ghconv.engine.effects import Effects

    waiting = read(load(config), lambda store: Effects(store).waiting())
    if as_json:
        print_json([effect_json(effect) for effect in waiting])
        return
    rows = ((e.id, e.thread or "chat", e.tool, e.asker, e.expires_at) for e in waiting)
    headings = ("id", "thread", "tool", "asker", "expires")
    print_table(headings, rows, if_empty="Nothing waits for approval.")


@app.command()
def show(approval_id: Id, as_json: Json = False, config: Config = None) -> None:
    """Show a write's exact arguments.

    \b
    Examples:
      ghconv approvals show 3f9a01bc
    """
    effect = _find(load(config), approval_id)
    if as_json:
        print_json(effect_json(effect))
    else:
        print_approval(effect)


@app.command()
def approve(approval_id: Id, yes: Yes = False, as_json: Json = False, config: Config = None) -> None:
    """Run a write that waits: once, with the arguments shown.

    \b
    Examples:
      ghconv approvals approve 3f9a01bc
    """
    settings = load(config)
    effect = _find(settings, approval_id)
    from ghconv.ops import approvals

    is_shown = not yes and not as_json and can_ask()
    if is_shown:
        print_approval(effect)
    confirm(f"Run this {effect.tool}?", yes=yes)
    effect = run(approvals.approve(settings, effect.id, was_shown=is_shown))
    if as_json:
        print_json(effect_json(effect))
    elif effect.state is EffectState.DONE:
        print(one_line(effect.outcome or ""))
    require_done(effect)


@app.command()
def deny(approval_id: Id, yes: Yes = False, as_json: Json = False, config: Config = None) -> None:
    """Drop a write that waits.

    \b
    Examples:
      ghconv approvals deny 3f9a01bc
    """
    settings = load(config)
    effect = _find(settings, approval_id)
    from ghconv.ops import approvals

    confirm(f"Drop this {effect.tool}?", yes=yes)
    effect = run(approvals.deny(settings, effect.id))
    if as_json:
        print_json(effect_json(effect))
    else:
        notice(f"Denied {effect.id} ({effect.tool}).")


def _find(settings: "Settings", approval_id: str) -> Effect:
    from ghconv.engine.effects import Effects

    effect = read(settings, lambda store: Effects(store).get(approval_id))
    if effect is None or not effect.waits_because:
        raise GhconvError(f"There is no approval {approval_id}. See `ghconv approvals list`.")
    return effect
