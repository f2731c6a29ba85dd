"""Fetches the screenshots in a thread's opening and in its requests, for a model that can see."""

import asyncio
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from ghconv.access.provenance import Provenance
from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.domain.attachments import IMAGE_TOKENS, Attachment, Image
from ghconv.domain.clock import stamp
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.messages import Kind, Message
from ghconv.domain.sessions import ClassifiedText
from ghconv.event_loop import off_loop
from ghconv.text.gfm import image_sources, to_html

log = structlog.get_logger()

_MOST_IMAGES, _MOST_TRIES = 5, 20
_MOST_TEXTS = 7  # Each costs a request.
_LONGEST_SIDE = 8000  # Anthropic refuses more pixels than this.
_MAY_HAVE_ONE = re.compile(r"!\[|<img\b", re.IGNORECASE)
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MOST_JPEG_SEGMENTS = 1000
_NOT_SEEN = "There is an image here that you cannot see, since {why}. Say so if it matters."
_LEFT_OUT = "There are {count} more images here that you cannot see, since a turn is shown at most {most}."


def may_have_images(text: Message) -> bool:
    """Says by a quick look whether a text may show an image. That spares most a parse and a request."""
    return text.kind.is_text and bool(_MAY_HAVE_ONE.search(text.body))


@dataclass(frozen=True)
class _Source:
    said: ClassifiedText
    addresses: Sequence[str]
    why_unseen: str | None


async def images_of(
    turn: Turn, texts: Sequence[ClassifiedText], room: int, *, can_see: bool
) -> list[Attachment]:
    """Returns each image, or why it is not shown. Earlier texts go first, and `room` is in tokens."""
    most, tries = min(_MOST_IMAGES, room // IMAGE_TOKENS), _MOST_TRIES
    why_none = None
    if not can_see:
        why_none = "this model is not given images"
    elif not most:
        why_none = "the model's window has no room for it"
    attachments: list[Attachment] = []
    sources = [_source(turn, said, why_none) for said in texts[:_MOST_TEXTS]]
    sources += [
        _source(turn, said, why_none or "newer ones have taken its place") for said in texts[_MOST_TEXTS:]
    ]
    for source in await asyncio.gather(*sources):
        if not source.addresses:
            continue
        await turn.record(Provenance(source.said.outside))
        if source.why_unseen:
            attachments.append(_attachment(source.said, _NOT_SEEN.format(why=source.why_unseen)))
            continue
        waiting = list(enumerate(source.addresses, 1))
        # One that cannot be shown, such as a badge, takes no screenshot's place.
        while waiting and tries and (free := most - _count_shown(attachments)):
            batch = waiting[: min(free, tries)]
            attachments += await asyncio.gather(*(_fetch(turn, source.said, *each) for each in batch))
            waiting, tries = waiting[len(batch) :], tries - len(batch)
        if count := len(waiting):
            attachments.append(_attachment(source.said, _LEFT_OUT.format(count=count, most=most)))
    return attachments


def _count_shown(attachments: Sequence[Attachment]) -> int:
    return len([each for each in attachments if each.image])


async def _source(turn: Turn, said: ClassifiedText, why_none: str | None) -> _Source:
    """Finds the addresses of a text's images. A private repository's are only in GitHub's rendering."""
    text = said.comment
    written = await off_loop(lambda: image_sources(to_html(text.body)))
    if why_none or not written:
        return _Source(said, written, why_none)
    try:
        page = await turn.github.rendered(text.thread.ref, text.kind, text.id)
    except GitHubError as error:
        log.warning("the addresses of images cannot be had", error=str(error))
        page = ""
    if addresses := await off_loop(image_sources, page):
        return _Source(said, addresses, None)
    return _Source(said, written, "GitHub does not say where it is")


async def _fetch(turn: Turn, said: ClassifiedText, number: int, address: str) -> Attachment:
    try:
        image = await turn.github.image(address)
        size = size_in_pixels(image)
        if size and max(size) > _LONGEST_SIDE:
            raise DeniedError(f"it is over {_LONGEST_SIDE} pixels wide or high")
        return _attachment(said, f"Image {number} follows.", image)
    except DeniedError as error:
        why = str(error)
        log.info("an image is not shown", why=why)
    except GitHubError as error:  # The request can still be answered, and the answer says what is missing.
        log.warning("an image cannot be fetched", error=str(error))
        why = "it could not be fetched"
    return _attachment(said, f"Image {number}: {_NOT_SEEN.format(why=why)}")


def _attachment(said: ClassifiedText, text: str, image: Image | None = None) -> Attachment:
    """Labels an image. Its address changes from turn to turn, so that is left out and it keeps its place."""
    comment = said.comment
    place = f"the request at {stamp(comment.created_at)}"
    if comment.kind is Kind.OPENED:
        place = "the thread's opening"
    return Attachment(tag("image", text, of=place, author=comment.author.login, outside=said.outside), image)


def size_in_pixels(image: Image) -> tuple[int, ...] | None:
    """Reads the width and the height from the header, with no decoder that a hostile file could attack."""
    try:
        return _READERS[image.media_type](image.content)
    except struct.error:
        return None


def _png(content: bytes) -> tuple[int, ...] | None:
    return struct.unpack_from(">II", content, 16) if content[12:16] == b"IHDR" else None


def _gif(content: bytes) -> tuple[int, ...] | None:
    return struct.unpack_from("<HH", content, 6)


def _jpeg(content: bytes) -> tuple[int, ...] | None:
    position = 2
    for _ in range(_MOST_JPEG_SEGMENTS):
        kind, length = struct.unpack_from(">xBH", content, position)
        if kind in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", content, position + 5)
            return width, height
        position += 1 if kind == 0xFF else 2 + length  # 0xFF is padding.
    return None


def _webp(content: bytes) -> tuple[int, ...] | None:
    match content[12:16]:
        case b"VP8 ":
            return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", content, 26))
        case b"VP8L":
            (bits,) = struct.unpack_from("<I", content, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            return tuple(
                int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", content, 24)
            )
    return None


_READERS = {"image/png": _png, "image/gif": _gif, "image/jpeg": _jpeg, "image/webp": _webp}
