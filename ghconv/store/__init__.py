"""The SQL store: the one record of what was heard, decided and sent."""

from ghconv.store.store import Store

__all__ = ["Store"]
