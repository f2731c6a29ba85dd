from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Account:
    """Names whom a model call is charged to."""

    turn: str
    person: str
    repo: str | None
    thread: str | None


@dataclass(frozen=True)
class Price:
    """Holds the most that one call costs, in US dollars."""

    prompt: float
    per_output_token: float


@dataclass(frozen=True, kw_only=True)
class CallEstimate:
    """Holds the most that one call takes. With no price, only the limits on tokens bind it."""

    input_tokens: int
    output_tokens: int
    price: Price | None
    least_output: int = 500
    """With less room than this, an answer is not worth asking for."""

    @property
    def least_room(self) -> int:
        return min(self.least_output, self.output_tokens)

    def usd(self, output_tokens: int) -> float | None:
        return self.price.prompt + self.price.per_output_token * output_tokens if self.price else None


@dataclass(frozen=True, kw_only=True)
class Totals:
    """Holds the limits of `[budget]`, or what has been spent against them."""

    turn_tokens: float
    daily_tokens: float
    daily_usd: float
    person_daily_usd: float

    def plus(self, tokens: float, usd: float, *, daily: bool = True) -> "Totals":
        """Adds to every total, or without `daily` only to the turn's."""
        return Totals(
            turn_tokens=self.turn_tokens + tokens,
            daily_tokens=self.daily_tokens + tokens * daily,
            daily_usd=self.daily_usd + usd * daily,
            person_daily_usd=self.person_daily_usd + usd * daily,
        )


@dataclass(frozen=True)
class Reservation:
    id: int
    output_tokens: int
    spent: Totals
    """This much had been spent before it, or is kept for other people."""
    is_a_probe: bool
    """It is for a probe of an outage, in place of the call that was asked for."""


@dataclass(frozen=True)
class Usage:
    name: str | None
    calls: int
    tokens: int
    usd: float | None
    """It counts only the calls that have a price."""
    unpriced_tokens: int
