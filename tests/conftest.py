import os
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from hypothesis import settings

from ghconv.practice import PracticeGitHub, PracticeModel
from tests import openapi
from tests.team import Team

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the developer's settings, tokens or keys, or leaves a variable behind."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("GHCONV_", "GITHUB_", "GH_", "XDG_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            del os.environ[name]
    os.environ["HOME"] = str(tmp_path / "home")
    (tmp_path / "home").mkdir()
    yield tmp_path / "home"
    monkeypatch.undo()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def github():
    """Every exchange with it, in every test, is checked against GitHub's description."""
    with PracticeGitHub() as github:
        yield github
    if openapi.DESCRIPTION.exists():
        problems = {problem for exchange in github.log for problem in openapi.problems(*exchange)}
        assert not problems, "\n".join(problems)


@pytest.fixture
def model():
    with PracticeModel(lambda prompt: f"Re: {prompt.question.replace('@helper', '').strip()}") as model:
        yield model


@pytest.fixture
def team(github, model, tmp_path, capfd):
    return Team(github, model, tmp_path, capfd)


@pytest.fixture
def later():
    """Moves the clock on, for ghconv and the practice GitHub alike."""
    with time_machine.travel(datetime.now(UTC)) as clock:
        yield lambda **span: clock.shift(timedelta(**span))
