"""Tells a label that ghconv has added from one that a person has, so that ghconv never sets itself off."""

from datetime import timedelta

from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.db.rows import IS_REPLY, find_effects
from ghconv.db.tables import effects
from ghconv.domain.messages import Message
from ghconv.intake.admission import is_same_label

_OWN_LABEL_WITHIN = timedelta(minutes=1)


async def is_own_label(database: Database, access: Access, added: Message, label: str) -> bool:
    """Says whether ghconv added a label. With a person's token, only the store can tell."""
    if await access.bot.is_own_account(added.author):
        return True
    is_the_owners = added.author.is_same(await access.github.me())
    return is_the_owners and await database.read(lambda db: _we_added(db, added, label))


def _we_added(db: Connection, message: Message, label: str) -> bool:
    at, thread = message.created_at, message.thread
    near = effects.c.sent_at.between(at - _OWN_LABEL_WITHIN, at + _OWN_LABEL_WITHIN)
    for effect in find_effects(db, near, ~IS_REPLY):
        added = effect.operation.labels_added_to(thread.number)
        if effect.operation.repo == thread.repo.name and any(is_same_label(name, label) for name in added):
            return True
    return False
