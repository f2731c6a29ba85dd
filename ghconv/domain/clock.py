"""Tells the time, always in UTC."""

from datetime import UTC, datetime, timedelta


def now() -> datetime:
    return datetime.now(UTC)


def today() -> str:
    """Returns the day under which spend and the firings of rules are counted."""
    return now().date().isoformat()


def stamp(moment: datetime) -> str:
    """Formats a time as GitHub writes it."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def next_day(moment: datetime) -> datetime:
    """Returns when the daily budgets next reset."""
    return moment.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
