"""Checks that the model answers, calls a tool, and reads as much at once as ghconv would send it."""

from ghconv.agent.probe import Probe, Retirement, SmallWindow
from ghconv.agent.spend import Spend
from ghconv.agent.tags import size_of
from ghconv.agent.window import BYTES_PER_TOKEN
from ghconv.app import FEATURES
from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.features.coding.feature import SMALLEST_WINDOW
from ghconv.features.feature import usual_preamble
from ghconv.settings import Settings
from ghconv.store import open_store

_SHORTEST_EXCHANGE = 1200  # Tokens for a short question and its answer.
_ADVISED_WINDOW = 32_768
_ENLARGE = (
    f"Give it {_ADVISED_WINDOW} or more: start Ollama with OLLAMA_CONTEXT_LENGTH={_ADVISED_WINDOW}, "
    "llama.cpp with --ctx-size, or vLLM with --max-model-len."
)


class NoToolsError(GhconvError):
    """The model can talk, but can neither look anything up nor review."""


class SmallWindowError(GhconvError):
    """The server reads less at once than ghconv would send."""

    def __init__(self, message: str, usable: int | None) -> None:
        super().__init__(message)
        self.usable = usable
        """The server works unchanged with `context_tokens` set to this. `None` means that no value helps."""


async def check_model(settings: Settings) -> str:
    """Returns what was seen of the model, or raises if it cannot work as it is set up."""
    with open_store(settings) as database:
        probe = Probe(settings, Spend(database), usual_preamble(FEATURES, settings))
        remarks = [_retirement(settings, probe.retirement)]
        least = _least_window(settings)
        _check_room(settings, probe.window.tokens, least)
        calls_a_tool = await probe.calls_a_tool()
        if small := await probe.small_window():
            # A small window gets fewer tools, and so needs less.
            least = _least_window(settings.model_copy(update={"context_tokens": small.tokens}))
            raise _small_window(settings, small, probe.window.tokens, least)
    if not calls_a_tool:
        raise NoToolsError(f"{settings.model} answers, but did not call a tool. Choose a model that can.")
    if probe.window.tokens < 2 * least:
        remarks.append(f"Its window of {probe.window.tokens} tokens holds little. {_ENLARGE}")
    if probe.window.tokens < SMALLEST_WINDOW:
        remarks.append(f"Below {SMALLEST_WINDOW} tokens, it is given no tools to search, change or run code.")
    if not probe.has_price:
        limits = "the limits in dollars, jobs.usd too," if settings.jobs.enabled else "the limits in dollars"
        remarks.append(f"Its price is not known, so {limits} bind only if you set model_price.")
    return ". ".join([f"{settings.model} called a tool", *(r.rstrip(".") for r in remarks if r)])


def _least_window(settings: Settings) -> int:
    return size_of(usual_preamble(FEATURES, settings)) // BYTES_PER_TOKEN + _SHORTEST_EXCHANGE


def _retirement(settings: Settings, notice: Retirement | None) -> str:
    """Raises for a model that is retired, and returns a warning for one that will be."""
    if notice is None:
        return ""
    vendor = (settings.model or "").partition(":")[0]
    replacement = f"{vendor}:{notice.replacement}" if notice.replacement else "a current one"
    remedy = f"Set model to {replacement}."
    if notice.day and notice.day <= now().date():
        raise UsageError(f"{settings.model} was retired on {notice.day}. {remedy}")
    when = f" on {notice.day}" if notice.day else ""
    return f"It will be retired{when}. {remedy}"


def _check_room(settings: Settings, window: int, least: int) -> None:
    needs = f"the instructions, the tools and a short exchange take about {least}"
    if window < least:
        raise UsageError(
            f"{settings.model} has a window of {window} tokens, but {needs}. "
            f"{_ENLARGE} Then raise context_tokens."
        )
    for limit in ("turn_tokens", "daily_tokens"):
        if (tokens := getattr(settings.budget, limit)) < least:
            raise UsageError(f"budget.{limit} is {tokens}, but {needs}. Raise it.")


def _small_window(settings: Settings, small: SmallWindow, assumed: int, least: int) -> SmallWindowError:
    usable = small.tokens if small.tokens and small.tokens >= least else None
    reads = f"only about {small.tokens} tokens" if small.tokens else "less than a long prompt"
    found = f"{settings.model} reads {reads} at once, not {assumed}, and what is more is dropped or refused."
    if usable and usable >= _ADVISED_WINDOW:
        remedy = f"Set context_tokens = {usable}, or enlarge its window (OLLAMA_CONTEXT_LENGTH for Ollama)."
    else:
        remedy = f"{_ENLARGE} Then set context_tokens to the same size."
    return SmallWindowError(f"{found} {remedy}", usable)
