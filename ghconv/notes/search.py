"""Finds the notes that bear on a text, with the database's own full-text index. See migration 0006."""

import json
import re

from sqlalchemy import Connection, text

_MOST_WORDS = 150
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
_RANKED = """
    SELECT id FROM (
        SELECT id, count(*) OVER (PARTITION BY word) AS sharing FROM ({matches}) AS matches
    ) AS weighed GROUP BY id ORDER BY sum(1.0 / sharing) DESC, id DESC LIMIT :count"""
_SEARCH = {dialect: text(_RANKED.format(matches=matches)) for dialect, matches in _MATCHES.items()}


def search(
    db: Connection, repo_id: int, about: str, count: int, *, with_private: bool, in_a_review: bool
) -> list[int]:
    """Returns the ids of the best matches, best first. Only the first words of a long text count."""
    words = list(dict.fromkeys(_WORD.findall(about[:50_000].lower())))[:_MOST_WORDS]
    values = {"repo": repo_id, "words": json.dumps(words, ensure_ascii=False), "count": count}
    values |= {"with_private": with_private, "in_a_review": in_a_review}
    return list(db.scalars(_SEARCH[db.dialect.name], values))
