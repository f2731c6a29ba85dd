import os

import pytest

from ghconv.settings import load_settings


@pytest.fixture
def folder(home):
    """The folder of an empty settings file."""
    folder = home / ".config" / "ghconv"
    folder.mkdir(parents=True)
    os.environ["GHCONV_CONFIG"] = str(folder / "ghconv.toml")
    (folder / "ghconv.toml").touch()
    return folder


@pytest.fixture
def load(folder):
    """Loads the settings from this file, this `.env` and these variables."""

    def load(text="", dotenv=None, **variables):
        (folder / "ghconv.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        if dotenv is not None:
            (folder / ".env").write_bytes(dotenv.encode())
        os.environ.update(variables)
        return load_settings()

    return load
