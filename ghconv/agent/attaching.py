"""Shows attachments beside the request that first had them.

Each turn brings its attachments afresh, and a request's metadata names those that stand before it. So a
prompt grows only at its end and its cache hits, while a note or an image that is gone is simply not shown.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, UserContent, UserPromptPart

from ghconv.agent.transcripts import text_of
from ghconv.domain.attachments import Attachment, Image

_NAMES = "attachments"
_NOT_SEEN = "[You cannot see this image, since the model does not take it. Say so if it matters.]"


def with_new_names(
    request: ModelRequest, history: Sequence[ModelMessage], attachments: Iterable[str]
) -> ModelRequest:
    """Gives the request each attachment that has no place in the history yet."""
    placed = {name for message in (*history, request) for name in _names(message)}
    if not (new := [name for name in attachments if name not in placed]):
        return request
    return replace(request, metadata={**(request.metadata or {}), _NAMES: [*_names(request), *new]})


def attached(messages: Sequence[ModelMessage], attachments: Mapping[str, Attachment]) -> list[ModelMessage]:
    """Returns the messages as the model sees them, with each attachment in its place."""
    unshown, shown = dict(attachments), []
    for message in messages:
        here = [unshown.pop(name) for name in _names(message) if name in unshown]
        if here and isinstance(message, ModelRequest):
            question, *rest = message.parts
            message = replace(message, parts=[UserPromptPart(_content(here, text_of(question))), *rest])
        shown.append(message)
    return shown


def unseen(attachment: Attachment) -> Attachment:
    """Returns what stands for an image that the model cannot take."""
    return Attachment(f"{attachment.text}\n{_NOT_SEEN}")


def as_content(image: Image) -> BinaryContent:
    return BinaryContent(image.content, media_type=image.media_type)


def _names(message: ModelMessage) -> list[str]:
    return list((message.metadata or {}).get(_NAMES, ()))


def _content(attachments: Sequence[Attachment], question: str) -> str | list[UserContent]:
    """Without an image it is one string, since many local servers take nothing else."""
    content: list[UserContent] = []
    texts = []
    for attachment in attachments:
        texts.append(attachment.text)
        if image := attachment.image:
            content += ["\n\n".join(texts), as_content(image)]
            texts = []
    last = "\n\n".join([*texts, question])
    return [*content, last] if content else last
