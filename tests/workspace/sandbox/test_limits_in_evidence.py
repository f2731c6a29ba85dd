"""A sanitizer's report is evidence, and a limit is none: in a commit's check and in a review's proof."""

import shutil

import pytest

from tests.support.reviews import finding, findings_of, review
from tests.support.team import committing

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")]

PLAIN, SANITIZED = "gcc a.c -o /tmp/a && /tmp/a", "gcc -fsanitize=address a.c -o /tmp/a && /tmp/a"


def program(body):
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "unistd"))
    return f"{headers}int main(int one) {{ {body} }}\n"


def asks_for(size, then=""):
    return program(f'char *got = malloc({size}); if (!got) {{ perror("malloc"); return 1; }} {then}')


SOUND = program("return 0;")
OVERFLOWS = program("char *small = malloc(4); return small[one + 3];")
LEAKS = program("for (int n = 0; n < 2; n++) malloc(2); return 0;")
RESERVES = asks_for("1L << 30")
USES = asks_for("1L << 30", "memset(got, 1, 1L << 30); sleep(20); return 1;")
IS_REFUSED = asks_for("1L << 60")


@pytest.mark.parametrize(
    ("code", "command", "is_reproduced", "said"),
    [
        pytest.param(OVERFLOWS, SANITIZED, True, "heap-buffer-overflow", id="a sanitizer's report"),
        pytest.param(LEAKS, SANITIZED, True, "byte(s) leaked", id="a leak"),
        pytest.param(program("return 0 * one;"), SANITIZED, False, "Exit status 0", id="a sanitizer alone"),
        pytest.param(RESERVES, PLAIN, False, "Exit status 0", id="memory is reserved"),
        pytest.param(USES, PLAIN, False, "it used over 200 MB of memory", id="memory is used"),
        pytest.param(IS_REFUSED, PLAIN, False, "the machine refused it memory", id="memory is refused"),
    ],
)
def test_a_proof(boxed, code, command, is_reproduced, said):
    boxed.sandbox(memory_mb=200)
    boxed.repo.git.push("main", {"a.c": SOUND})
    pull = boxed.github.propose(boxed.repo, "bob", "Change", {"a.c": code})
    (told,) = review(boxed, pull, finding(5, "It crashes", path="a.c", proof=command))
    (found,) = findings_of(boxed, pull)
    assert found.reproduced is is_reproduced
    assert said in told
    assert ("SUMMARY: AddressSanitizer" in found.proof.at_head.output) is is_reproduced


@pytest.mark.parametrize(
    ("before", "after", "command", "said"),
    [
        pytest.param(OVERFLOWS, SOUND, SANITIZED, "It fails without this change, and passes", id="mended"),
        pytest.param(RESERVES, SOUND, PLAIN, "It passes without this change too", id="the parent reserves"),
        pytest.param(USES, SOUND, PLAIN, "Its run on the parent shows nothing", id="the parent uses"),
        pytest.param(IS_REFUSED, SOUND, PLAIN, "Its run on the parent shows nothing", id="it is refused"),
        pytest.param(SOUND, USES, PLAIN, "was stopped, since it used over 200 MB", id="the commit uses"),
    ],
)
def test_a_check(boxed, before, after, command, said):
    boxed.sandbox(memory_mb=200)
    boxed.repo.git.push("main", {"a.c": before})
    boxed.do(*committing({"a.c": after, "test.sh": command}, check="sh test.sh", tests=["test.sh"]))
    assert said in boxed.shown()
