"""Defines the settings, and where they are read from."""

from importlib import import_module
from typing import TYPE_CHECKING

from ghconv.settings.credentials import Secret

if TYPE_CHECKING:
    from ghconv.settings.live import LiveSettings
    from ghconv.settings.load import load_settings
    from ghconv.settings.schema import Policy, Settings

__all__ = ["LiveSettings", "Policy", "Secret", "Settings", "load_settings"]
_HOMES = {"LiveSettings": "live", "load_settings": "load", "Policy": "schema", "Settings": "schema"}

if not TYPE_CHECKING:

    def __getattr__(name):
        """Imports these names late, since they load pydantic, which `verify-signature` has no time for."""
        if name not in _HOMES:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
