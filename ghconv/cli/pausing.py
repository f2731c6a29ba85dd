from pathlib import Path

from ghconv.cli.options import Config, load, open_store, run
from ghconv.cli.output import notice
from ghconv.domain.clock import now, stamp


def pause(config: Config = None) -> None:
    """Start no more work. Requests are still heard and stored, and turns that are running finish.

    \b
    Examples:
      ghconv pause
    """
    notice(f"Paused {_set(config, stamp(now()))}. Requests are stored until `ghconv resume`.")


def resume(config: Config = None) -> None:
    """Go on after `pause`, with all that was stored meanwhile.

    \b
    Examples:
      ghconv resume
    """
    _set(config, None)
    notice("Resumed. A running serve or loop, or else the next sweep, answers what was stored.")


def _set(config: Path | None, since: str | None) -> str:
    """Returns which store it was, since a service may have another than this shell."""
    from ghconv.store.facts import PAUSED

    with open_store(settings := load(config)) as store:
        run(store.facts.set(PAUSED, since))
    return "the shared store" if settings.database_url else str(settings.state_dir)
