import pytest

from ghconv.access.roles import Bot
from ghconv.engine.events import Events
from ghconv.engine.waking import News
from ghconv.github.forges import Forge
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.webhook import Webhook
from ghconv.settings import LiveSettings
from tests.support.listener import echo, listener
from tests.support.project import SECRET
from tests.support.values import some_settings

__all__ = ["echo", "listener"]  # These fixtures are shared with another folder.


@pytest.fixture
def webhook_with(store):
    """Builds a webhook that has a store and no GitHub, from the settings that differ."""

    def build(**changes):
        settings = some_settings(**{"webhook_secret": SECRET} | changes)
        live, forge = LiveSettings(settings), Forge(settings.api_url)
        queries = Events(store), Deliveries(store), News(store)
        return Webhook(live, forge, *queries, Bot("helper", None), lambda _: None)

    return build


@pytest.fixture
def few_is_three(monkeypatch):
    """Makes four repositories count as too many to read on every sweep, and as worth a search."""
    for module in ("sweep", "sweep_limits", "discussion_sweep", "repo_list"):
        monkeypatch.setattr(f"ghconv.intake.{module}.FEW", 3)
    monkeypatch.setattr("ghconv.intake.sweep._WORTH_A_SEARCH", 3)
