"""Opens the store for a command that does not build the app, and spares it the import of the features."""

from collections.abc import Iterator
from contextlib import closing

from ghconv.db.database import Database
from ghconv.db.stores import open_database
from ghconv.domain.operations import Operation
from ghconv.engine.effects import ENGINE_KINDS
from ghconv.settings import Settings


def open_store(settings: Settings) -> "closing[Database]":
    return open_database(settings, effect_kinds)


def effect_kinds() -> Iterator[type[Operation]]:
    """Lists every kind of effect. The features are imported only if a row is of none of the engine's."""
    yield from ENGINE_KINDS
    from ghconv import app

    yield from app.effect_kinds()
