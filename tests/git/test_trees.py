"""Trees are compared, patched and merged exactly."""

from itertools import permutations
from random import Random

import pytest

from ghconv.domain.files import EXECUTABLE, LINK, PLAIN
from ghconv.git.diffs import NOT_SHOWN, TOO_LARGE
from ghconv.git.trees import Change, GitEntry, clashes

PIECES = [b"}\n", b"}", b"\n", b"a\r\n", b"\xe9", b"diff --git \n", b"deleted 61\n"]
LINES = "".join(f"line {number}\n" for number in range(20))
FILE = GitEntry(PLAIN, "1" * 40)


async def patch_of(trees, old, new):
    return await trees.patch(old, new, await trees.changes(old, new, find_moves=True))


def some_tree(hosted, random):
    entries = {}
    for path in random.sample(["a", "b c", random.choice(["d", "d/e"]), "\udce9\n"], 3):
        content = b"".join(random.choices(PIECES, k=random.randrange(8)))
        if random.random() < 0.1:
            content += b"\0"
        entries[path] = hosted.blob(content, random.choice([PLAIN, PLAIN, EXECUTABLE, LINK]))
    return hosted.trees.edited(None, entries)


@pytest.mark.parametrize("count", [3, pytest.param(7, marks=pytest.mark.slow)])
async def test_a_stored_patch_gives_back_the_very_tree(hosted, trees, count):
    random = Random(1)
    for old, new in permutations([some_tree(hosted, random) for _ in range(count)], 2):
        assert await trees.patched(old, await patch_of(trees, old, new)) == new


async def test_a_patch_only_names_a_deleted_file(hosted, trees):
    hosted.push("main", {"dump.bin": Random(1).randbytes(100_000)})
    assert len(await patch_of(trees, "main", hosted.write("main", {"dump.bin": None}))) < 100


@pytest.mark.parametrize(
    ("theirs", "merged"),
    [
        pytest.param({"a": f"top\n{LINES}"}, f"top\n{LINES}ours\n", id="elsewhere in the file"),
        pytest.param({"new": "ours\n"}, f"{LINES}ours\n", id="one of our changes"),
        pytest.param({"a": f"{LINES}theirs\n"}, None, id="in the same place"),
    ],
)
async def test_changes_are_carried_over_unless_they_conflict(hosted, trees, theirs, merged):
    hosted.push("main", {"a": LINES})
    ours, onto = hosted.write("main", {"a": f"{LINES}ours\n", "new": "ours\n"}), hosted.write("main", theirs)
    wanted = hosted.at(hosted.write("main", {"a": merged, "new": "ours\n"})).tree if merged else None
    assert await trees.carried_over("main", ours, onto) == wanted


async def test_a_nul_hides_no_script_from_a_diff_and_a_binary_file_is_named_as_not_shown(hosted, trees):
    files = {"ci.sh": "echo HIDDEN\n#\0\n" + "echo\n" * 1000, "dump.bin": Random(1).randbytes(5000)}
    script, binary = (await trees.diff("main", hosted.write("main", files))).split("diff --git ")[1:]
    assert "+echo HIDDEN\n+#\0" in script
    assert binary.endswith(f"\n{NOT_SHOWN}\n")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (Change("a", FILE, FILE, "a"), "a"),
        (Change("a", None, FILE, "a"), "a (new)"),
        (Change("a", FILE, None, "a"), "a (deleted)"),
        (Change("b\n", FILE, FILE, "a"), r"a (moved to b\n)"),
    ],
)
def test_a_change_is_named(change, name):
    assert str(change) == name


@pytest.mark.parametrize(
    ("theirs", "clash"),
    [
        pytest.param("src/a", ["src/a"], id="the same file"),
        pytest.param("src", ["src/a"], id="a file in place of our folder"),
        pytest.param("src/a/b", ["src/a"], id="a folder in place of our file"),
        pytest.param("src/b", [], id="another file"),
    ],
)
def test_what_a_later_push_clashes_with(theirs, clash):
    assert clashes(["top", "src/a"], {theirs}) == clash


async def test_a_file_that_is_too_large_for_a_diff_hides_no_other(hosted, trees, monkeypatch):
    monkeypatch.setattr("ghconv.git.trees._LONGEST_DIFF", 1000)
    hosted.push("main", {"dump.sql": "row\n" * 100_000})
    diff = await trees.diff("main", hosted.write("main", {"dump.sql": None, "z.sh": "echo SHOWN\n"}))
    assert "+echo SHOWN" in diff
    assert diff.endswith(f"\n{TOO_LARGE}\n")
