"""Ties names, which can change hands, to what they first meant."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, select

from ghconv.db.database import Section, reads, writes
from ghconv.db.tables import logins
from ghconv.db.upsert import upsert


class Identities(Section):
    @reads
    def ties(self, db: Connection) -> dict[str, int]:
        return {row.login: row.user_id for row in db.execute(select(logins))}

    @writes
    def tie(self, db: Connection, login: str, user_id: int) -> int:
        """The id that the login is tied to: this one, if it is the first."""
        db.execute(upsert(db, logins), {"login": login, "user_id": user_id})
        return int(db.execute(select(logins.c.user_id).where(logins.c.login == login)).scalar_one())

    @writes
    def untie_all_but(self, db: Connection, listed: Collection[str]) -> None:
        db.execute(delete(logins).where(logins.c.login.not_in(listed)))
