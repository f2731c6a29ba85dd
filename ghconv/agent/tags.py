"""Wraps text in tags for the model. Code writes the tags, so that nobody can speak in another's name."""

import html
import re

from ghconv.access.masks import escape_own_tags
from ghconv.domain.clock import stamp
from ghconv.domain.messages import Kind
from ghconv.domain.sessions import ClassifiedText
from ghconv.text.marker import unmarked

BLOCK = re.compile(r"\n\n(?=<gh-)")
"""It splits a question into its tags."""


def tag(name: str, text: str, /, *, outside: str | None = None, **attributes: object) -> str:
    attributes["trust"] = "outside" if outside else None
    written = "".join(f' {key}="{_attribute(v)}"' for key, v in attributes.items() if v is not None)
    inert = escape_own_tags(text.rstrip())
    return f"<gh-{name}{written}>\n{inert}\n</gh-{name}>"


def _attribute(value: object) -> str:
    """A file's name can hold a line break."""
    return html.escape(str(value)).replace("\n", "&#10;")


def said_tag(name: str, said: ClassifiedText, text: str | None = None, /, **attributes: object) -> str:
    comment = said.comment
    text = (unmarked(comment.body) if text is None else text) or "(no text)"
    byline = {"author": comment.author.login, "role": said.role or "you", "at": stamp(comment.created_at)}
    lane = {"comment_thread" if comment.kind is Kind.DISCUSSION_COMMENT else "review_thread": comment.lane}
    return tag(name, text, **byline, **lane, **attributes, outside=said.outside)


def cut(text: str, room: int, way_on: str = "") -> str:
    """`way_on` is a sentence that says how to read the rest."""
    if len(text) <= room:
        return text
    note = f"{len(text) - room} more characters. {way_on}".rstrip()
    return f"{text[:room]}\n[Cut: {note}]"
