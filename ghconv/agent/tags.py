"""Wraps text in tags for the model. Code writes the tags, so that nobody can speak in another's name."""

import html
import re

from ghconv.access.masks import escape_own_tags
from ghconv.domain.clock import stamp
from ghconv.domain.messages import Kind
from ghconv.domain.sessions import ClassifiedText
from ghconv.text.marker import unmarked

BLOCK = re.compile(r"\n\n(?=<gh-)")
"""Splits a question into its tags."""
_SHORTEST_OPENING = 1000


def tag(name: str, text: str, /, *, outside: str | None = None, **attributes: object) -> str:
    """Wraps a text in a tag that it cannot close. With `outside`, the tag says that it is not trusted."""
    attributes["trust"] = "outside" if outside else None
    written = "".join(f' {key}="{_attribute(v)}"' for key, v in attributes.items() if v is not None)
    inert = escape_own_tags(text.rstrip())
    return f"<gh-{name}{written}>\n{inert}\n</gh-{name}>"


def _attribute(value: object) -> str:
    """Escapes an attribute's value, with its line breaks, which a file's name can hold."""
    return html.escape(str(value)).replace("\n", "&#10;")


def said_tag(name: str, said: ClassifiedText, text: str | None = None, /, **attributes: object) -> str:
    """Wraps what someone said, or `text` in its place, in a tag that names its author and their role."""
    comment = said.comment
    text = (unmarked(comment.body) if text is None else text) or "(no text)"
    byline = {"author": comment.author.login, "role": said.role or "you", "at": stamp(comment.created_at)}
    lane = {"comment_thread" if comment.kind is Kind.DISCUSSION_COMMENT else "review_thread": comment.lane}
    return tag(name, text, **byline, **lane, **attributes, outside=said.outside)


def cut(text: str, room: int, way_on: str = "") -> str:
    """Cuts a text to `room` characters, and says so. `way_on` is a sentence on how to read the rest."""
    if len(text) <= room:
        return text
    note = f"{len(text) - room} more characters. {way_on}".rstrip()
    return f"{text[:room]}\n[Cut: {note}]"


def shortened_question(question: str, room: int) -> str:
    """Fits a question into `room` bytes. Its oldest comments go first, then the end of the thread's text."""
    blocks = BLOCK.split(question)
    excess = sum(map(size_of, blocks)) - room
    left_out = []
    for index, block in enumerate(blocks):
        if excess > 0 and block.startswith("<gh-comment "):
            excess -= size_of(block)
            left_out.append(index)
    for index in left_out:
        blocks[index] = ""
    if left_out:
        blocks[left_out[0]] = tag("event", f"{len(left_out)} more comments are left out for length.")
    for index, block in enumerate(blocks):
        if excess > 0 and block.startswith("<gh-thread ") and len(block) > _SHORTEST_OPENING * 3 // 2:
            text = block.removesuffix("\n</gh-thread>")
            blocks[index] = f"{cut(text, max(len(text) - excess, _SHORTEST_OPENING))}\n</gh-thread>"
    return "\n\n".join(filter(None, blocks))


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
