"""Cleans the fields of a write that the model has asked for: a body, a title, labels and logins."""

import re
from collections.abc import Iterable
from functools import partial

from ghconv.access.provenance import link_host
from ghconv.agent.turn import Turn
from ghconv.domain.threads import LONGEST_TEXT, OWNER
from ghconv.event_loop import off_loop
from ghconv.github.arguments import filled, invalid
from ghconv.text.marker import MARKER_LENGTH
from ghconv.text.redaction import conceal, redact
from ghconv.text.safe_markdown import clean_plain, fit


async def as_body(turn: Turn, text: str, *, leaving: int = 0) -> str:
    """Cleans a text for posting. `leaving` is the room that code needs for its own words beside it."""
    hidden, settings = [effect.id for effect in await turn.effects.waiting()], turn.settings
    room = min(settings.max_comment_length, LONGEST_TEXT - leaving) - MARKER_LENGTH
    people = {turn.principal.account.login}
    host = link_host(turn.provenance, turn.thread, turn.forge.site)
    clean = partial(fit, may_ping=people, secrets=settings.secrets(), only_host=host)
    return await off_loop(lambda: clean(conceal(text, hidden), room))


def as_title(turn: Turn, text: str) -> str:
    return filled("title", " ".join(clean_plain(text, turn.settings.secrets()).split())[:256])


def as_labels(turn: Turn, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(redact(name.strip(), turn.settings.secrets()) for name in names if name.strip())


def as_logins(turn: Turn, names: Iterable[str]) -> tuple[str, ...]:
    logins = tuple(name.removeprefix("@") for name in as_labels(turn, names))
    if not all(re.fullmatch(OWNER, login) and len(login) < 50 for login in logins):
        raise invalid("Give each assignee as a GitHub login, such as octocat.")
    return logins
