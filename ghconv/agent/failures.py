"""Names the cause of a model call that failed. Servers share few codes, so their words are read too."""

import re
import ssl
from dataclasses import dataclass, replace

from pydantic_ai import exceptions as vendor

from ghconv.agent.window import window_around
from ghconv.domain.errors import ModelError


@dataclass(frozen=True)
class FailureCause:
    """Describes one reason for which calls fail, and how it is recognised."""

    summary: str
    """Names the cause in words that are safe to post."""
    remedy: str
    final: bool = False
    """Says whether another try of the same request is pointless."""
    outage: bool = False
    """Says whether any request would fail in this way, until it passes or the operator mends it."""
    kinds: tuple[type[BaseException], ...] = ()
    """The exceptions that show this cause."""
    words: str | None = None
    """A pattern for what a server says when this is why it rejects a request."""


_WINDOW = r"(context[ _](length|window|size|limit)|(model|sequence) length|max_(model|seq)_len|n_ctx)"
_OUTPUT = r"\b(max_(completion_|output_|new_)?tokens|maxOutputTokens)\b"

NO_CREDIT = FailureCause(
    "the model's credit or quota is used up",
    "Add credit or raise the spending limit at the model's vendor.",
    outage=True,
    kinds=(vendor.ModelQuotaExceededError,),
    words=r"credit balance|insufficient[ _](credit|balance|funds|quota)|(out of|more|no) credits"
    r"|credits? (are|is|has been|have been) (depleted|exhausted|used)|used all available credits"
    r"|billing[ _](hard[ _]limit|error|not[ _]active)|spend(ing)? (limit|cap)|budget (has been )?exceeded",
)
OVERFLOW = FailureCause(
    "this thread is too long for the model",
    "Set context_tokens to its real size, or use a model with a larger one.",
    final=True,
    kinds=(vendor.ModelContextWindowExceededError,),
    words=rf"(exceed|longer|larger|greater|beyond|overflow|too (long|large)|not fit|maximum|only)"
    rf".{{0,120}}{_WINDOW}|{_WINDOW}.{{0,60}}(exceed|overflow|too small|is full|not enough|only supports)"
    r"|(prompt|input|request|messages?|conversation)( is| was| are)? too (long|large)"
    r"|too many (input )?tokens"
    r"|maximum prompt length|range of input length|exceed.{0,40}token limit|tokens? limit exceeded"
    r"|(input|prompt) (length|tokens?( count)?).{0,40}exceed|inputs`? tokens \+|inputs`? must have less than"
    r"|no user query found in messages",  # Ollama has dropped the request itself to make room.
)
TRUNCATED = FailureCause(
    "the model's server read only a part of what it was sent",
    "Give the server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH), and set context_tokens to match.",
    final=True,
)
OUTPUT_CAP = FailureCause(
    "the model does not allow so long an answer",
    "Lower max_output_tokens.",
    final=True,
    # A cap that is too large only beside this prompt is an overflow.
    words=r"(?s)^(?!.*((input|prompt)s?`? (tokens|length|contains)|in the messages))"
    rf".*?(range of {_OUTPUT}|{_OUTPUT}.{{0,80}}"
    r"(too (large|high|big)|at most|less than|greater than|<=|range|maximum|exceed|limited|between))",
)
_DECLINED = FailureCause(
    "the model declined to answer",
    "Reword the request.",
    final=True,
    kinds=(vendor.ContentFilterError,),
    words=r"content[ _](filter|policy|management policy)|invalid_prompt|flagged",
)
_FAILED = FailureCause("the model failed", "Check the model's server or its vendor's status.")
DOWN = replace(_FAILED, outage=True)
# The first that fits counts.
_CAUSES = (
    NO_CREDIT,
    OUTPUT_CAP,
    OVERFLOW,
    FailureCause(
        "the model cannot call tools",
        "Choose a model that can. llama.cpp needs --jinja for that, and vLLM --enable-auto-tool-choice.",
        final=True,
        words=r"(not|n't|no endpoints found that) support (tool|function)|tools param requires"
        r"|enable-auto-tool-choice|unsupported param(eter)?\W+tools\b"
        r"|unrecognized request argument.{0,20}tools"
        r"|(tools|(tool|function)[ _](use|calling|calls))\W? (is|are) (not (supported|enabled)|unsupported)",
    ),
    FailureCause(
        "the model's vendor will not show its reasoning",
        "Verify your organisation with the vendor, or switch include_reasoning off.",
        final=True,
        words=r"verified to generate reasoning",
    ),
    _DECLINED,
    FailureCause(
        "the model refused our key",
        "Check the model's key.",
        outage=True,
        kinds=(vendor.ModelAuthenticationError,),
        words=r"api key not valid|(invalid|incorrect) (x-)?api.key",
    ),
    FailureCause(
        "the model was not found",
        "Check model and model_url.",
        outage=True,
        kinds=(vendor.ModelNotFoundError,),
    ),
    FailureCause(
        "the model's vendor is limiting our requests",
        "Lower concurrency, or raise the rate limit at the vendor.",
        outage=True,
        kinds=(vendor.ModelRateLimitError,),
    ),
    FailureCause(
        "the model is overloaded or not ready",
        "Check the model's server or its vendor's status.",
        outage=True,
        kinds=(vendor.ModelUnavailableError,),
    ),
    FailureCause(
        "the model's certificate is not trusted",
        "If a private authority signed it, set SSL_CERT_FILE to a file with that authority's certificate.",
        outage=True,
        kinds=(ssl.SSLCertVerificationError,),
    ),
    FailureCause(
        "the model could not be reached",
        "Check model_url and the network.",
        outage=True,
        kinds=(vendor.ModelConnectionError,),
    ),
)

_STATED_WINDOW = re.compile(
    rf"(?:{_WINDOW}|maximum prompt length|tokens allowed)\W{{0,3}}"
    r"(?:is |of |only |supports )*(?P<after>\d{4,})|> (?P<compared>\d{4,})",
    re.IGNORECASE,
)
_ABOUT_IMAGES = re.compile(r"image|multi-?modal|mmproj|vision", re.IGNORECASE)
_ABOUT_TOOLS = re.compile(r"schema|function|tool", re.IGNORECASE)
_ASKS_FOR_ANOTHER_API = re.compile(r"/v1/responses|responses api|use\W+max_completion_tokens", re.IGNORECASE)
_LONGEST_READ = 2000


class CallError(ModelError):
    """A model call failed, for a cause that the turn may be able to work around."""

    def __init__(self, cause: FailureCause, said: str, *, retry_after: float = 0) -> None:
        detail = f"{said[:500].rstrip('.')}. {cause.remedy}"
        super().__init__(
            cause.summary, detail, final=cause.final, outage=cause.outage, retry_after=retry_after
        )
        self.cause, self.said = cause, said

    @property
    def is_too_long(self) -> bool:
        return self.cause in (OVERFLOW, TRUNCATED)

    @property
    def asks_for_another_api(self) -> bool:
        return self._status == 400 and bool(_ASKS_FOR_ANOTHER_API.search(self.said))

    @property
    def finds_no_such_api(self) -> bool:
        return self._status in (404, 405, 501)

    @property
    def _status(self) -> int | None:
        return getattr(self.__cause__, "status_code", None)

    @property
    def may_be_for_an_image(self) -> bool:
        """Says whether the same call may pass without its images. Some servers refuse one with a 500."""
        if self.cause is DOWN:
            return bool(_ABOUT_IMAGES.search(self.said))
        return self.cause in (_FAILED, _DECLINED, OVERFLOW)

    @property
    def may_be_for_a_tool(self) -> bool:
        """Says whether the same call may pass without one of its tools. Each vendor limits their schemas."""
        return self.cause is _FAILED

    @property
    def names_a_tool(self) -> bool:
        return self.may_be_for_a_tool and bool(_ABOUT_TOOLS.search(self.said))

    @property
    def stated_window(self) -> int | None:
        """Returns the window that the server says it has."""
        found = _STATED_WINDOW.search(self.said)
        return int(found["after"] or found["compared"]) if found else None

    def output_cap_below(self, asked: int) -> int | None:
        """Returns an output cap that the server may accept in place of the one that it refused."""
        stated = [n for n in map(int, re.findall(r"(?<![\w-])\d{4,6}(?![\w-])", self.said)) if n < asked]
        if stated and "exclusive" in self.said:  # Google states a bound that is itself too large.
            return max(stated) - 1
        return max(stated or [n for n in (8192, 4096) if n < asked], default=None)


class TruncatedError(CallError):
    """A server dropped a part of a prompt that was too long for it, and answered the rest."""

    def __init__(self, read: int) -> None:
        super().__init__(TRUNCATED, f"It counted {read} tokens, which is fewer than the prompt has")
        self.read = read

    @property
    def stated_window(self) -> int:
        return window_around(self.read)


def call_error(error: Exception) -> CallError:
    """Names the failure that the vendor's client or pydantic-ai raised."""
    said = _what_it_said(error)[:_LONGEST_READ]
    return CallError(_cause(error, said), said, retry_after=getattr(error, "retry_after", None) or 0)


def _what_it_said(error: Exception) -> str:
    body = getattr(error, "body", None)
    if isinstance(body, dict) and body.get("error") and not isinstance(error, vendor.ModelHTTPError):
        return str(body["error"])  # It came inside a 200, and the library only says that it is no answer.
    return str(error) or type(error).__name__


def _cause(error: Exception, said: str) -> FailureCause:
    status = getattr(error, "status_code", None)
    if status == 413:
        return OVERFLOW
    root = _certificate_error(error) or error
    for cause in _CAUSES:
        # A rate limit also speaks of too many tokens, and passes by itself.
        words = cause.words if status != 429 or cause is NO_CREDIT else None
        if isinstance(root, cause.kinds) or (words and re.search(words, said, re.IGNORECASE)):
            return cause
    return DOWN if status and (status >= 500 or status == 408) else _FAILED


def _certificate_error(error: BaseException | None) -> BaseException | None:
    """Finds the error that the layers of HTTP clients have wrapped as a failure to connect."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error
