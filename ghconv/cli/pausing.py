from pathlib import Path

from ghconv.cli.options import Config, load, run
from ghconv.cli.output import notice


def pause(config: Config = None) -> None:
    """Start no more work. Requests are still heard and stored, and turns that are running finish.

    \b
    Examples:
      ghconv pause
    """
    notice(f"Paused {_set(config, paused=True)}. Requests are stored until `ghconv resume`.")


def resume(config: Config = None) -> None:
    """Go on after `pause`, with all that was stored meanwhile.

    \b
    Examples:
      ghconv resume
    """
    _set(config, paused=False)
    notice("Resumed. A running serve or loop, or else the next sweep, answers what was stored.")


def _set(config: Path | None, *, paused: bool) -> str:
    """Returns which store it was, since a service may have another than this shell."""
    from ghconv.ops.status import set_paused

    run(set_paused(settings := load(config), paused))
    return "the shared store" if settings.database_url else str(settings.state_dir)
