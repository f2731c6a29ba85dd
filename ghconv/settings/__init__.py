"""The settings: what they are, and where they are read from."""

from ghconv.settings.live import LiveSettings
from ghconv.settings.load import load_settings
from ghconv.settings.schema import Member, Policy, Settings
from ghconv.settings.secret import Secret

__all__ = ["LiveSettings", "Member", "Policy", "Secret", "Settings", "load_settings"]
