"""Tells which thread or text is the same as one from before a transfer or a conversion.

A move gives each text a new id, and keeps its author and its time. Every function here is pure.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from ghconv.domain.messages import Kind, Message
from ghconv.domain.threads import Thread


def may_have_become(old: Thread, new: Thread) -> bool:
    """Says whether it is worth asking GitHub what has become of the old thread."""
    if old.is_pull or new.is_pull or old.author.id != new.author.id:
        return False
    if old.is_discussion and (not new.is_discussion or new.updated_at == new.opened_at):
        return False  # One that nothing has touched since it was opened was posted in several places at once.
    if old.opened_at and new.opened_at:
        return old.opened_at == new.opened_at
    # A row of an earlier store format does not know when it was opened.
    return old.title == new.title or (bool(old.body) and old.body == new.body)


def pair_up(stored: Sequence[Message], standing: Sequence[Message]) -> dict[str, Message]:
    """Maps the key of each stored text to the text that it has become. One that was deleted is left out."""
    standing_keys, stored_keys = {text.key for text in standing}, {text.key for text in stored}
    pairs = {text.key: text for text in standing if text.key in stored_keys}
    candidates = defaultdict[tuple[bool, int, datetime], list[Message]](list)
    for text in sorted(standing, key=lambda text: text.id):
        if text.key not in stored_keys:
            candidates[_identity(text)].append(text)
    unpaired = sorted((text for text in stored if text.key not in standing_keys), key=lambda text: text.id)
    # Times count whole seconds, so one person can have several texts at the same time.
    for fits in (_has_the_same_words, _may_have_other_words):
        for text in (text for text in unpaired if text.key not in pairs):
            others = candidates[_identity(text)]
            if twin := next((other for other in others if fits(text, other)), None):
                others.remove(twin)
                pairs[text.key] = twin
    return pairs


def _identity(text: Message) -> tuple[bool, int, datetime]:
    return text.kind is Kind.OPENED, text.author.id, text.created_at


def _has_the_same_words(stored: Message, standing: Message) -> bool:
    return stored.body.split() == standing.body.split()


def _may_have_other_words(stored: Message, standing: Message) -> bool:
    """The words of a text are not kept if it was ignored or forgotten, and are old if it was edited."""
    return not stored.body or standing.changed_at is not None or standing.kind is Kind.OPENED
