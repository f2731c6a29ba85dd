"""An attachment is shown to the model, but a transcript keeps only its name. Notes and images are such."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

IMAGE_TOKENS = 1600
"""A vendor counts about this many tokens for one screenshot."""


@dataclass(frozen=True)
class Image:
    media_type: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Attachment:
    text: str
    image: Image | None = None
    """An image that is shown after the text. The text says whose it is."""

    @cached_property
    def name(self) -> str:
        """Returns a digest of the content, so that what has changed is told anew."""
        content = self.text.encode(errors="replace") + (self.image.content if self.image else b"")
        return hashlib.sha256(content).hexdigest()[:12]
