"""Separates an answer from the reasoning that some models write around it, in tags often unbalanced."""

import re

from ghconv.markdown.code import mask_code

_OPEN = re.compile(r"\s*<think(?:ing)?>")
_CLOSE = re.compile(r"</think(?:ing)?>")
_TAG = re.compile(r"<(/?)think(?:ing)?>")


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning and the answer. A tag in code is part of the answer."""
    reasoning: list[str] = []
    if opening := _OPEN.match(text):
        # Reasoning is no document: a fence that it leaves open must not hide the closing tag.
        text = text[opening.end() :]
        close = _CLOSE.search(_mask(text)) or _CLOSE.search(text)
        if close is None:
            return text.strip(), ""
        reasoning, text = [text[: close.start()]], text[close.end() :].lstrip(" ")

    answer: list[str] = []
    end, inside = 0, False
    tags = list(_TAG.finditer(_mask(text)))
    if tags and not tags[-1][1] and re.fullmatch(r"\S ", text[: tags[-1].start()][-2:]):
        tags.pop()  # Never closed, and a word in a sentence: the answer is about the tag.
    for tag in tags:
        (reasoning if inside else answer).append(text[end : tag.start()])
        if tag[1] and not inside:  # The server's template opened it, so all so far was reasoning.
            reasoning += answer
            answer = []
        end, inside = tag.end(), not tag[1]
    (reasoning if inside else answer).append(text[end:])
    return "\n".join(reasoning).strip(), "".join(answer)


def _mask(text: str) -> str:
    if not _TAG.search(text):
        return text
    # A tag on a line of its own would start an HTML block, in which nothing counts as code.
    masked = mask_code(_TAG.sub(lambda tag: "x" * len(tag[0]), text))
    return "".join(char if mask == "x" else mask for char, mask in zip(text, masked, strict=True))
