import base64
import zlib

import pytest

from ghconv.features.forgetting.patches import masked_patch
from ghconv.features.forgetting.removal import removed_from
from tests.support.stored_session import new_file

PASSWORD = "hunter2xyz"
REMOVED = removed_from(f"It is {PASSWORD}", "")
CHANGED = f"diff --git a/{PASSWORD}.py b/{PASSWORD}.py\n@@ -1,2 +1,2 @@\n {PASSWORD}\n-{PASSWORD}\n+x\n"


def binary_file(path, content):
    packed = base64.b85encode(zlib.compress(content), pad=True).decode()
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\nindex 0000000..1111111\n"
    return f"{header}GIT binary patch\nliteral {len(content)}\nz{packed}\n\nliteral 0\nHcmV?d00001\n\n"


@pytest.mark.parametrize(
    ("patch", "masked", "name"),
    [
        pytest.param(
            new_file("a.py", f'a = 1\nb = "{PASSWORD}"'),
            new_file("a.py", 'a = 1\nb = "[redacted]"'),
            "a.py",
            id="a line",
        ),
        pytest.param(
            new_file(f"{PASSWORD}.txt", "kept"),
            new_file("redacted-1.txt", "kept"),
            "redacted-1.txt",
            id="a name",
        ),
        pytest.param(
            binary_file("dump.bin", b"\0\1a%sb" % PASSWORD.encode()), "", "dump.bin", id="a binary file"
        ),
    ],
)
def test_what_a_patch_loses(patch, masked, name):
    others = new_file("other.py", "c = 3") + binary_file("logo.bin", b"\0\2")
    text, names = masked_patch(patch + others, REMOVED, lambda line: True)
    assert text == masked + others
    assert names == [name]


@pytest.mark.parametrize(
    ("patch", "is_new"),
    [
        pytest.param(CHANGED, True, id="a name and lines that are the repository's"),
        pytest.param(new_file(PASSWORD, PASSWORD), False, id="what was there before the text was read"),
        pytest.param(binary_file("dump.bin", PASSWORD.encode()), False, id="a binary file from before"),
    ],
)
def test_what_a_patch_keeps(patch, is_new):
    text, names = masked_patch(patch, REMOVED, lambda line: is_new)
    assert text == patch
    assert names == []
