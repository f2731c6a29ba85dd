"""What a search has not seen is never called absent, and each cut has a way on."""

import re

import pytest

from ghconv.domain.files import LFS_POINTER, LINK, SUBMODULE
from ghconv.practice.git import TreeEntry
from ghconv.practice.model import call
from tests.support.coding import inside, items_in, numbered, write
from tests.support.paths import GLOBS, PATHS

SHOP = "def total(prices):\n    return sum(prices)\n\n\ndef mean(prices):\n    return total(prices) / 2\n"


def test_grep_hands_on_its_arguments(coder):
    coder.repo.git.push("main", {"src/shop.py": SHOP, "top.py": "TOTAL = 1\n"})
    literal, any_case, with_context, with_the_body, by_bare_name = coder.do(
        call("grep", pattern="sum(", literal=True),
        call("grep", pattern="^total", ignore_case=True),
        call("grep", pattern="def t", context=1),
        call("grep", pattern="def m", after=1),
        call("grep", pattern="def m", path="shop.py"),
    )
    assert inside(literal) == ["=== src/shop.py", "2:     return sum(prices)"]
    assert inside(any_case) == ["=== top.py", "1: TOTAL = 1"]
    assert inside(with_context) == [
        "=== src/shop.py",
        "1: def total(prices):",
        "2-     return sum(prices)",
    ]
    assert inside(with_the_body)[1:] == ["5: def mean(prices):", "6-     return total(prices) / 2"]
    assert inside(by_bare_name) == ["=== src/shop.py", "5: def mean(prices):"]
    assert "outside" not in literal


def test_the_lines_after_a_match_can_be_read_on_where_they_are_cut(coder):
    coder.repo.git.push("main", {"long": "\n".join(["start", *numbered(400)])})
    results = coder.read_to_the_end("grep", pattern="^start", after=400)
    assert "[Cut: more lines follow the last match." in results[0]
    assert items_in(results) == numbered(400)


def test_each_tool_takes_each_glob(coder):
    pull = coder.github.propose(coder.repo, "bob", "Add", dict.fromkeys(PATHS, "needle\n"))
    with coder.turn(thread=pull) as gate:
        for glob, paths in GLOBS.items():
            assert inside(coder.through(gate, "list_files", glob=glob)) == sorted(paths)
            found = coder.through(gate, "grep", pattern="needle", path=glob)
            assert inside(found) == [row for path in sorted(paths) for row in (f"=== {path}", "1: needle")]
            diff = coder.through(gate, "github_get_diff", path=glob)
            assert re.findall(r"=== (.*) \(added", diff) == sorted(paths)


def test_the_history_says_when_something_broke(coder):
    git = coder.repo.git
    git.push("main", {"shop.py": SHOP.replace("sum(", "max(")})
    git.tag("v1", "main")
    git.push("main", {"shop.py": SHOP}, message="Sum the prices")
    latest, first, _ = (commit.sha[:10] for commit in git.history("main"))
    log, ranged, blame, shown, old = coder.do(
        call("git_log", text="max(", path="shop.py"),
        call("git_log", ref="v1..main"),
        call("git_blame", path="shop.py", start_line=2, end_line=3),
        call("git_show", ref=latest),
        call("github_get_file", path="shop.py", ref=first),
    )
    assert [line[:10] for line in inside(log)] == [latest, first]
    assert [line.partition(": ")[2] for line in inside(ranged)] == ["Sum the prices"]
    assert [line[:10] for line in inside(blame)] == [latest, "2\t    retu", first, "3"]
    assert "-    return max(prices)\n+    return sum(prices)" in shown
    assert "max(prices)" in old
    assert "outside" not in log + blame + shown + old


def test_a_log_follows_a_renaming_and_three_dots_give_both_sides(coder):
    coder.repo.git.push("side", {"other": "x"}, message="Aside")
    coder.repo.git.push("main", {"README.md": None, "new.md": "# Read me\n"}, message="Rename")
    followed, both = coder.do(call("git_log", path="new.md"), call("git_log", ref="main...side"))
    assert re.findall("Practice: (.*)", followed) == ["Rename", "Begin"]
    assert re.findall("Practice: (.*)", both) == ["Rename", "Aside"]


def test_the_next_page_of_a_range_keeps_the_range_and_a_merged_branch(coder):
    git = coder.repo.git
    git.push("main", {"a": "0"}, message="Released")
    git.tag("v5.2.1", "main")
    git.branches["side"] = git.branches["main"]
    for number in range(20):
        for branch in ("main", "side"):
            git.push(branch, {branch: f"word {number}\n" * (number + 1)}, message=f"{branch} {number}")
    merge = git.commit("Merge", git.at("main").tree, git.branches["main"], git.branches["side"])
    git.branches["main"] = merge.sha
    wanted = [f"{branch} {number}" for branch in ("main", "side") for number in range(20)]
    for text, others in (("", ["Merge"]), ("word", [])):
        pages = coder.read_to_the_end("git_log", ref="v5.2.1..main", text=text)
        assert "ref=v5.2.1..main" in pages[0]
        assert sorted(re.findall("Practice: (.*)", "".join(pages))) == sorted(wanted + others)


def test_a_long_file_and_a_large_folder_are_seen_whole_by_following_the_cuts(coder):
    items = numbered(700)
    coder.repo.git.push("main", {"long": "\n".join(items)} | {f"a/b/{name}": "" for name in items})
    for tool, arguments in {
        "grep": {"pattern": "item"},
        "git_blame": {"path": "long"},
        "git_show": {"ref": "main", "path": "long"},
        "list_files": {"glob": "a/b"},
    }.items():
        results = coder.read_to_the_end(tool, **arguments)
        assert len(results) > 1, tool
        assert items_in(results) == items, tool


@pytest.mark.parametrize("column", [480, pytest.param(2_000_000, marks=pytest.mark.slow)])
def test_a_match_far_into_a_line_is_shown_and_can_be_read(coder, column):
    coder.repo.git.push("main", {"a.js": f"{'x' * (column - 1)}needle{'y' * 3000}\n", "b.js": "needle\n"})
    found, read = coder.do(
        call("grep", pattern="needle"), call("github_get_file", path="a.js", start_column=column)
    )
    _, row, _, other, _ = inside(found)
    assert row.startswith(f"1:{column}: […]")
    assert "needle" in row
    assert other == "1: needle"
    assert "1\t[…]needley" in read


def test_what_a_tool_cannot_look_for_is_not_called_absent(coder):
    cases = {
        "Give a simpler one": call("list_files", glob="{a,b}" * 30),
        "Give one glob": call("list_files", glob=r".*\.md$"),
        "There is no file that matches READNE.md": call("git_log", path="READNE.md"),
        "There is no file that matches lib.": call("grep", pattern="Read", path="lib"),
        "git_log lists those of a range": call("git_show", ref="main~1..main"),
        "a match cannot span lines": call("grep", pattern=r"Read me\n"),
    }
    for wanted, told in zip(cases, coder.do(*cases.values()), strict=True):
        assert wanted in told


@pytest.mark.parametrize("changes", [[], [write("x", "new")]], ids=["no changes", "changes"])
def test_a_submodule_is_named_by_each_tool_that_reaches_into_it(coder, changes):
    git, path = coder.repo.git, "vendor/lib/src/x.c"
    tree = git.trees.edited(git.at("main").tree, {"vendor/lib": TreeEntry(SUBMODULE, "1" * 40)})
    git.branches["main"] = git.commit("Add a submodule", tree, git.branches["main"]).sha
    *results, beside = coder.do(
        *changes,
        call("grep", pattern="needle"),
        call("grep", pattern="Read me"),
        call("grep", pattern="needle", path=path),
        call("list_files", glob="vendor/lib/**"),
        call("list_files", glob="*.c"),
        call("git_log", path=path),
        call("git_blame", path=path),
        call("git_show", ref="main", path=path),
        call("github_get_file", path=path),
        call("github_get_file", path="vendor/lib"),
        call("edit_file", path=path, old="a", new="b"),
        write("b", path),
        call("grep", pattern="needle", path="README.md"),
    )
    for result in results[len(changes) :]:
        assert re.search("Not searched: vendor/lib, since a submodule|vendor/lib is a submodule", result)
        assert not re.search("Nothing matches|There is no", result)
    assert inside(beside) == ["Nothing matches."]


def test_a_search_names_the_files_that_it_cannot_look_into(coder):
    pointer = f"{LFS_POINTER}v1\noid sha256:{'0' * 64}\nsize 9\n"
    files = {"data.csv": pointer, "w.rc": "needle".encode("utf-16"), "b.db": b"\0thimble"}
    coder.repo.git.push("main", files | {"latin": "déjà".encode("latin-1")})
    coder.repo.git.push("main", {"docs": "../elsewhere"}, LINK)
    nothing, binary, other_encoding, through, stored, linked, edited = coder.do(
        call("grep", pattern="needle"),
        call("grep", pattern="thimble"),
        call("grep", pattern="déjà"),
        call("grep", pattern="needle", path="docs/a.md"),
        call("github_get_file", path="data.csv"),
        call("github_get_file", path="docs/a.md"),
        write("a,b\n", "data.csv"),
    )
    assert re.findall(r"Not searched: (\S+),", nothing) == ["docs", "data.csv", "w.rc"]
    assert "Nothing matches" not in nothing
    assert "Binary files that match, and cannot be shown: b.db" in binary
    assert "Not searched: latin," in other_encoding
    assert "Not searched: docs, since a symbolic link" in through
    assert "stored in Git LFS" in stored
    assert "docs is a link, which is not followed. It leads to ../elsewhere" in linked
    assert edited.startswith("Denied: data.csv is stored in Git LFS")


def test_a_private_repository_is_searched_only_from_where_it_may_be_read(coder):
    coder.repo.private = True
    vault = coder.github.add_repo("acme/vault", private=True, helper="write")
    vault.git.push("main", {"plan": "the plan\n"})
    coder.configure(allowed_repos=["acme/*"])
    assert coder.use("grep", pattern="plan", repo="acme/vault").startswith("Denied")
    coder.configure(shares=["acme/vault"])
    assert "1: the plan" in coder.use("grep", pattern="plan", repo="acme/vault")
    assert coder.settings["token"].encode() not in coder.on_disk()
