"""Parts a long text into the pages that a tool's argument `page` counts."""


def page_of(text: str, number: int, room: int) -> str:
    """A page ends with a whole line, unless that line is very long."""
    return text[_end_of(text, number - 1, room) : _end_of(text, number, room)]


def _end_of(text: str, number: int, room: int) -> int:
    end = number * room
    if end >= len(text):
        return end
    return text.rfind("\n", max(end - room // 8, 0), end) + 1 or end
