"""Finds the notes that bear on a text, with the database's own full-text index. See migration 0006."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select, text

from ghconv.db.rows import to_value
from ghconv.db.tables import notes
from ghconv.domain.threads import Repo
from ghconv.notes.note import Note

_TOO_COMMON = 100
"""A word that so many notes have says little, so no more of them are looked at."""
_WORD = re.compile(r"[^\W_]{2,40}")

_IS_OPEN = """repo_id = :repo AND notes.text != ''
    AND (:with_private OR NOT private) AND (:in_a_review OR NOT for_reviews)"""
# Each gives a row for each word and each note that has it.
_MATCHES = {
    "sqlite": f"""
        SELECT word.value AS word, hit.value AS id FROM json_each(:words) AS word, json_each((
            SELECT json_group_array(id) FROM (
                SELECT id FROM note_search CROSS JOIN notes ON id = note_search.rowid
                WHERE note_search MATCH '"' || word.value || '"' AND {_IS_OPEN} LIMIT {_TOO_COMMON}
            )
        )) AS hit""",
    "postgresql": f"""
        SELECT word, id FROM unnest(tsvector_to_array(to_tsvector('english', :words))) AS word, LATERAL (
            SELECT id FROM notes WHERE words @@ quote_literal(word)::tsquery AND {_IS_OPEN}
            LIMIT {_TOO_COMMON}
        ) AS hit""",
}
# The fewer notes share a word, the more it counts. PostgreSQL's own ranking does not weigh that.
_RANKED = f"""
    SELECT id FROM (
        SELECT id, count(*) OVER (PARTITION BY word) AS sharing FROM ({{matches}}) AS matches
    ) AS weighed GROUP BY id
    ORDER BY sum(CASE WHEN sharing < {_TOO_COMMON} THEN 1.0 / sharing ELSE 0.0001 END) DESC, id DESC
    LIMIT :count"""
_SEARCH = {dialect: text(_RANKED.format(matches=matches)) for dialect, matches in _MATCHES.items()}
_OPEN = select(notes).where(text(_IS_OPEN))
_NEWEST = _OPEN.order_by(notes.c.id.desc()).limit(bindparam("count"))
_WITH_IDS = _OPEN.where(notes.c.id.in_(bindparam("ids", expanding=True)))


def words_in(about: str) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(about.lower())))


@dataclass(frozen=True)
class Search:
    """Looks among the notes that one turn or review may be told."""

    repo: Repo
    words: Sequence[str]
    in_a_review: bool

    def best_matches(self, db: Connection, count: int) -> list[int]:
        """Returns their ids, with the best first."""
        words = json.dumps(self.words, ensure_ascii=False)
        return list(db.scalars(_SEARCH[db.dialect.name], self._values(words=words, count=count)))

    def newest(self, db: Connection, count: int) -> list[Note]:
        return [to_value(Note, row) for row in db.execute(_NEWEST, self._values(count=count)).mappings()]

    def with_ids(self, db: Connection, ids: Sequence[int]) -> list[Note]:
        return [to_value(Note, row) for row in db.execute(_WITH_IDS, self._values(ids=ids)).mappings()]

    def _values(self, **more: object) -> dict[str, object]:
        return {
            "repo": self.repo.id,
            "with_private": self.repo.private,
            "in_a_review": self.in_a_review,
            **more,
        }
