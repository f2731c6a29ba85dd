import pytest

from ghconv.domain.errors import DeniedError
from ghconv.features.notes.note import note_text


def test_a_note_is_one_line_with_no_secret():
    assert note_text(f" The key\nis ghp_{'a1' * 18} ", []) == "The key is [redacted]"


@pytest.mark.parametrize(
    ("text", "why"),
    [("Run:", "it ends in a colon"), (" ", "needs some text"), ("long " * 101, "at most 500 characters")],
    ids=["a colon", "empty", "long"],
)
def test_what_is_no_note(text, why):
    with pytest.raises(DeniedError, match=why):
        note_text(text, [])
