"""Finds the notes that bear on a text, with the database's own full-text index. See migration 0006."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest

from sqlalchemy import JSON, Connection, bindparam, select, text

from ghconv.db.rows import to_value
from ghconv.db.tables import notes
from ghconv.domain.threads import Repo
from ghconv.features.notes.note import Note

_WORDS_FOR_A_TURN, _WORDS_FOR_A_REVIEW = 150, 5000
"""The first so many different words are searched for. Somebody is waiting for a turn to begin."""
_TOO_COMMON = 64
"""A word that so many notes have says little, so no more of them are looked at."""
_WORD = re.compile(r"[^\W_]{2,40}")

_IS_OPEN = """repo_id = :repo AND notes.text != ''
    AND (:with_private OR NOT private) AND (:in_a_review OR NOT for_reviews)"""
# Each gives a row for each word, with the ids of the notes that have it.
_MATCHES = {
    "sqlite": text(f"""
        SELECT (SELECT json_group_array(id) FROM (
            SELECT id FROM note_search CROSS JOIN notes ON id = note_search.rowid
            WHERE note_search MATCH '"' || word.value || '"' AND {_IS_OPEN} LIMIT {_TOO_COMMON}
        )) AS ids FROM json_each(:words) AS word""").columns(ids=JSON),
    "postgresql": text(f"""
        SELECT ARRAY(
            SELECT id FROM notes WHERE words @@ quote_literal(word)::tsquery AND {_IS_OPEN}
            LIMIT {_TOO_COMMON}
        ) FROM unnest(tsvector_to_array(to_tsvector('english', :words))) AS word""").columns(),
}
_OPEN = select(notes).where(text(_IS_OPEN))
_NEWEST = _OPEN.order_by(notes.c.id.desc()).limit(bindparam("count"))
_WITH_IDS = _OPEN.where(notes.c.id.in_(bindparam("ids", expanding=True)))


def ranked(matches: Iterable[Sequence[int]], count: int) -> list[int]:
    """Takes the notes that have each word. The fewer share a word, the more it counts."""
    scores = defaultdict[int, float](float)
    for sharing in filter(None, matches):
        weight = 1 / len(sharing) if len(sharing) < _TOO_COMMON else 0.0001
        for note_id in sharing:
            scores[note_id] += weight
    return [note_id for _, note_id in nlargest(count, zip(scores.values(), scores, strict=True))]


@dataclass(frozen=True)
class Search:
    """Looks among the notes that one turn or review may be told."""

    repo: Repo
    about: str
    in_a_review: bool

    def best_matches(self, db: Connection, count: int) -> list[int]:
        """Returns their ids, with the best first."""
        most = _WORDS_FOR_A_REVIEW if self.in_a_review else _WORDS_FOR_A_TURN
        words = json.dumps(list(dict.fromkeys(_WORD.findall(self.about.lower())))[:most], ensure_ascii=False)
        return ranked(db.scalars(_MATCHES[db.dialect.name], self._values(words=words)), count)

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
