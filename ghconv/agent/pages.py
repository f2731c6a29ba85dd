"""Parts a long text into pieces that fit: numbered pages, or a start whose rest is kept for `read_more`."""

from ghconv.text.marker import digest

_MOST_CHARACTERS = 10_000_000


class Remainders:
    """Keeps what was cut off a turn's results. That is only in memory, since the tool can be called again."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def get(self, name: str) -> str | None:
        return self._texts.get(name)

    def cut(self, text: str, room: int) -> str:
        """Returns the start of a text that has no secret left in it, and says how to read the rest."""
        if len(text) <= room:
            return text
        shown, rest = split_at_a_line(text, room)
        return f"{shown}\n[Cut: {len(rest)} more characters. {self.keep(rest)}]"

    def keep(self, rest: str) -> str:
        """Returns the sentence that tells the model how to read this text."""
        while sum(map(len, self._texts.values())) > _MOST_CHARACTERS:
            del self._texts[next(iter(self._texts))]
        self._texts[name := digest(rest)[:8]] = rest
        return f'Go on with read_more(id="{name}").'


def split_at_a_line(text: str, room: int) -> tuple[str, str]:
    """Parts a text after the last whole line that fits, unless that would waste half the room."""
    end = text.rfind("\n", room // 2, room + 1)
    if end < 0:
        return text[:room], text[room:]
    return text[:end], text[end + 1 :]


def page_of(text: str, number: int, room: int) -> str:
    """Returns one page of a text. A page ends with a whole line, unless that line is very long."""
    return text[_end_of(text, number - 1, room) : _end_of(text, number, room)]


def _end_of(text: str, number: int, room: int) -> int:
    end = number * room
    if end >= len(text):
        return end
    return text.rfind("\n", max(end - room // 8, 0), end) + 1 or end
