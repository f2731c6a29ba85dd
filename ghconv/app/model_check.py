"""Tries the model, for `init` and `doctor`."""

from ghconv.agent.probe import calls_a_tool
from ghconv.app import state
from ghconv.domain.errors import GhconvError
from ghconv.settings import Settings


class NoToolsError(GhconvError):
    """The model can talk, but can neither look anything up nor review."""


async def check_model(settings: Settings) -> str:
    with state.open_store(settings) as store:
        if not await calls_a_tool(settings, store):
            raise NoToolsError(f"{settings.model} answers, but did not call a tool. Choose a model that can.")
    return f"{settings.model} called a tool"
