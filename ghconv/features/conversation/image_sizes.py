"""Reads an image's width and height from its header, with no decoder that a hostile file could attack."""

import struct

from ghconv.domain.attachments import Image

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MOST_JPEG_SEGMENTS = 1000


def size_in_pixels(image: Image) -> tuple[int, ...] | None:
    """Returns the width and the height, or None if the header does not give them."""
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
