"""What a tool has not seen is never called absent, each cut has a way on, and each name can be given back."""

import json
import re
import unicodedata

import pytest

from ghconv.domain.files import LFS_POINTER, LINK, SUBMODULE
from ghconv.practice.git import TreeEntry
from ghconv.practice.model import call
from ghconv.workspace.globs import may_reach_into, selects
from tests.access.test_masks import KEY
from tests.features.coding.test_browsing import inside

NFD = unicodedata.normalize("NFD", "résumé/café.txt")
PATHS = [
    "src/a.js",
    "src/ui/b.jsx",
    "src/ui/c.ts",
    "lib/d.js",
    "app/[id]/page.tsx",
    "{{name}}/setup.py",
    NFD,
]
GLOBS = {
    "src/**/*.{js,jsx}": ["src/a.js", "src/ui/b.jsx"],
    "{src,lib}/*.js": ["src/a.js", "lib/d.js"],
    "**/*.{ts,j{s,sx}}": ["src/a.js", "src/ui/b.jsx", "src/ui/c.ts", "lib/d.js"],
    "*.{jsx, ts}": ["src/ui/b.jsx", "src/ui/c.ts"],
    "*.@(jsx|ts)": ["src/ui/b.jsx", "src/ui/c.ts"],
    "src/**/?.[jt]s": ["src/a.js", "src/ui/c.ts"],
    "lib/*.{js}": ["lib/d.js"],
    "src/**/*.js?(x)": ["src/a.js", "src/ui/b.jsx"],
    "src/ui/*.(jsx|ts)": ["src/ui/b.jsx", "src/ui/c.ts"],
    "*/ui": ["src/ui/b.jsx", "src/ui/c.ts"],
    "{lib,src/ui}": ["lib/d.js", "src/ui/b.jsx", "src/ui/c.ts"],
    "app/[id]/*.{ts,tsx}": ["app/[id]/page.tsx"],
    "{{name}}/*.py": ["{{name}}/setup.py"],
    "**/café.*": [NFD],
    "!{src,app,*.md,*.txt}": ["lib/d.js", "{{name}}/setup.py"],
}


def read_to_the_end(team, tool, thread=None, **arguments):
    """Returns all results of a model that makes one call, and then does as each cut says."""

    def model(prompt):
        if not prompt.results:
            return call(tool, **arguments)
        if more := re.search(r'read_more\(id="(\w+)"\)', prompt.results[-1]):
            return call("read_more", id=more[1])
        if hint := re.search(r"\[Cut:.* with (\w+=.*)\]", prompt.results[-1]):
            pairs = re.findall(r"(\w+)=([^\s,]*\w)", hint[1])
            return call(tool, **arguments | dict(pairs))
        return "Done."

    team.model.script = model
    team.ask("alice", "@helper go", thread)
    return team.model.prompts[-1].results


@pytest.mark.parametrize(("glob", "paths"), GLOBS.items())
def test_a_glob_selects(glob, paths):
    assert selects(glob, PATHS) == set(paths)


def test_each_tool_takes_each_glob(team):
    pull = team.github.propose(team.repo, "bob", "Add", dict.fromkeys(PATHS, "needle\n"))
    for glob, paths in GLOBS.items():
        calls = call("list_files", glob=glob), call("grep", pattern="needle", path=glob)
        listed, found, diff = team.do(*calls, call("github_get_diff", path=glob), thread=pull)
        assert inside(listed) == sorted(paths)
        assert inside(found) == [f"{path}:1: needle" for path in sorted(paths)]
        assert re.findall(r"=== (.*) \(added", diff) == sorted(paths)


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("list_files", {"glob": "{a,b}" * 30}, "Give a simpler one"),
        ("list_files", {"glob": r".*\.md$"}, "Give one glob"),
        ("git_log", {"path": "READNE.md"}, "There is no file that matches READNE.md"),
        ("git_show", {"ref": "main~1..main"}, "git_log lists those of a range"),
        ("grep", {"pattern": r"Read me\n"}, "a match cannot span lines"),
    ],
)
def test_what_a_tool_cannot_look_for_is_not_called_absent(team, tool, arguments, told):
    assert told in team.use(tool, **arguments)


@pytest.mark.parametrize(
    ("glob", "reaches"),
    [
        ("", True),
        ("*.c", True),
        ("vendor", True),
        ("vendor/lib/src/x.c", True),
        ("{src,vendor}/**/*.c", True),
        ("!src", True),
        ("!vendor", False),
        ("src/*.c", False),
        ("vendor/library", False),
    ],
)
def test_a_glob_may_reach_into_a_submodule(glob, reaches):
    assert may_reach_into(glob, "vendor/lib") is reaches


@pytest.fixture
def with_a_submodule(team):
    git = team.repo.git
    tree = git.trees.edited(git.at("main").tree, {"vendor/lib": TreeEntry(SUBMODULE, "1" * 40)})
    git.branches["main"] = git.commit("Add a submodule", tree, git.branches["main"]).sha
    return team


@pytest.mark.parametrize("has_changes", [False, True])
def test_a_search_or_a_read_inside_a_submodule_says_so(with_a_submodule, has_changes):
    team, path = with_a_submodule, "vendor/lib/src/x.c"
    if has_changes:
        team.use("write_file", path="new", content="x")
    results = team.do(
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
        call("write_file", path=path, content="b"),
    )
    for result in results:
        assert re.search("Not searched: vendor/lib, since a submodule|vendor/lib is a submodule", result)
        assert not re.search("Nothing matches|There is no", result)


def test_a_search_beside_a_submodule_does_not_name_it(with_a_submodule):
    assert inside(with_a_submodule.use("grep", pattern="needle", path="README.md")) == ["Nothing matches."]


def test_a_search_names_the_files_that_it_cannot_look_into(team):
    pointer = f"{LFS_POINTER}v1\noid sha256:{'0' * 64}\nsize 9\n"
    team.repo.git.push("main", {"data.csv": pointer, "w.rc": "needle".encode("utf-16"), "b.db": b"\0thimble"})
    team.repo.git.push("main", {"docs": "../elsewhere"}, LINK)
    nothing, binary, through, stored, linked, edited = team.do(
        call("grep", pattern="needle"),
        call("grep", pattern="thimble"),
        call("grep", pattern="needle", path="docs/a.md"),
        call("github_get_file", path="data.csv"),
        call("github_get_file", path="docs/a.md"),
        call("write_file", path="data.csv", content="a,b\n"),
    )
    assert re.findall(r"Not searched: (\S+),", nothing) == ["docs", "data.csv", "w.rc"]
    assert "Nothing matches" not in nothing
    assert "Binary files that match, and cannot be shown: b.db" in binary
    assert "Not searched: docs, since a symbolic link" in through
    assert "stored in Git LFS" in stored
    assert "docs is a link, which is not followed. It leads to ../elsewhere" in linked
    assert edited.startswith("Denied: data.csv is stored in Git LFS")


@pytest.mark.parametrize(
    "before",
    ["x" * 479, "語" * 479, f"{KEY} " * 30, "x" * 2_000_000],
    ids=["column 480", "wide characters", "after masks", "minified"],
)
def test_a_match_far_into_a_line_is_shown_and_can_be_read(team, before):
    team.repo.git.push("main", {"a.js": f"{before}needle{'y' * 3000}\n", "b.js": "needle\n"})
    row, other, _ = inside(team.use("grep", pattern="needle"))
    assert "needle" in row
    assert other == "b.js:1: needle"
    assert "1\t[…]needley" in team.use("github_get_file", path="a.js", start_column=int(row.split(":")[2]))


def test_a_long_line_is_read_to_its_end(team):
    line = json.dumps([*range(5000)])
    team.repo.git.push("main", {"a.json": line})
    parts = read_to_the_end(team, "github_get_file", path="a.json")
    assert "".join(re.sub(r"^1\t(\[…\])?| \[Cut:.*", "", inside(part)[0]) for part in parts) == line


def test_the_next_page_of_a_range_keeps_the_range_and_a_merged_branch(team):
    git = team.repo.git
    git.push("main", {"a": "0"}, message="Released")
    git.tag("v5.2.1", "main")
    git.branches["side"] = git.branches["main"]
    for number in range(20):
        for branch in ("main", "side"):
            git.push(branch, {branch: f"word {number}\n" * (number + 1)}, message=f"{branch} {number}")
    git.branches["main"] = git.commit(
        "Merge", git.at("main").tree, git.branches["main"], git.branches["side"]
    ).sha
    wanted = [f"{branch} {number}" for branch in ("main", "side") for number in range(20)]
    for text, others in (("", ["Merge"]), ("word", [])):
        pages = read_to_the_end(team, "git_log", ref="v5.2.1..main", text=text)
        assert "ref=v5.2.1..main" in pages[0]
        assert sorted(re.findall("Practice: (.*)", "".join(pages))) == sorted(wanted + others)


def test_a_search_finds_text_as_it_is_shown(team):
    files = {"a/crlf": "needle\r\n", "ru": "Привет\n", "nfd": NFD, "latin": "déjà".encode("latin-1")}
    team.repo.git.push("main", files)
    at_the_end, in_any_script, composed, by_bare_name, other_encoding = team.do(
        call("grep", pattern="needle$"),
        call("grep", pattern=r"^\w+$", path="ru"),
        call("grep", pattern="résumé"),
        call("grep", pattern="needle", path="crlf"),
        call("grep", pattern="déjà"),
    )
    assert inside(at_the_end) == ["a/crlf:1: needle"]
    assert inside(in_any_script) == ["ru:1: Привет"]
    assert inside(composed) == [f"nfd:1: {NFD}"]
    assert inside(by_bare_name) == ["a/crlf:1: needle"]
    assert "Not searched: latin," in other_encoding


def test_a_file_that_is_too_large_for_the_api_is_read(team):
    team.repo.git.push("main", {"a": "x" * 6_000_000 + "needle"})
    assert inside(team.use("github_get_file", path="a", start_column=6_000_001)) == ["1\t[…]needle"]


def test_a_log_follows_a_renaming_and_three_dots_give_both_sides(team):
    git = team.repo.git
    git.push("side", {"other": "x"}, message="Aside")
    git.push("main", {"README.md": None, "new.md": "# Read me\n"}, message="Rename")
    followed, both = team.do(call("git_log", path="new.md"), call("git_log", ref="main...side"))
    assert re.findall("Practice: (.*)", followed) == ["Rename", "Begin"]
    assert re.findall("Practice: (.*)", both) == ["Rename", "Aside"]


def numbered(count):
    return [f"item-{number:04}-{'x' * 30}" for number in range(count)]


def items_in(results):
    return sorted(set(re.findall(r"item-\d{4}-x{30}", "\n".join(results))))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("grep", {"pattern": "item"}),
        ("git_blame", {"path": "long"}),
        ("github_get_file", {"path": "long"}),
        ("git_show", {"ref": "main", "path": "long"}),
    ],
)
def test_a_long_file_is_seen_whole_by_following_the_cuts(team, tool, arguments):
    team.repo.git.push("main", {"long": "\n".join(numbered(700))})
    results = read_to_the_end(team, tool, **arguments)
    assert len(results) > 1
    assert items_in(results) == numbered(700)


@pytest.mark.parametrize(("tool", "argument"), [("list_files", "glob"), ("github_get_file", "path")])
def test_a_large_folder_is_listed_whole(team, tool, argument):
    team.repo.git.push("main", {f"a/b/{name}": "" for name in numbered(700)})
    assert items_in(read_to_the_end(team, tool, **{argument: "a/b"})) == numbered(700)


def test_a_diff_of_many_files_is_read_whole(team):
    pull = team.github.propose(team.repo, "bob", "Add", dict.fromkeys(numbered(350), "x\n"))
    assert items_in(read_to_the_end(team, "github_get_diff", pull)) == numbered(350)


def test_a_diff_says_which_file_it_does_not_show(team):
    pull = team.github.propose(team.repo, "bob", "Add", {"logo.png": b"\0\1"})
    assert "GitHub shows no patch: the file is binary" in team.use("github_get_diff", thread=pull)


def test_a_merged_pull_request_is_not_called_closed(team):
    pull = team.github.propose(team.repo, "bob", "Add", {"a": "x"})
    pull.merged = True
    team.github.set_state(pull, "bob", "closed")
    assert 'state="merged"' in team.use("github_get_issue", number=pull.number)


def test_long_texts_and_lists_of_an_issue_are_read_whole(team):
    long = team.github.open(team.repo, "bob", "Long", "\n".join(numbered(700)))
    team.say("bob", "\n".join(numbered(300)), long)
    busy = team.github.open(team.repo, "bob", "Busy", "")
    for name in numbered(40):
        team.say("bob", f"{name} {'word ' * 200}", busy)
        team.github.open(team.repo, "bob", name, "")
    team.github.take_hooks()
    assert items_in(read_to_the_end(team, "github_get_issue", number=long.number)) == numbered(700)
    assert items_in(read_to_the_end(team, "github_get_comments", number=long.number)) == numbered(300)
    assert items_in(read_to_the_end(team, "github_get_comments", number=busy.number)) == numbered(40)
    assert items_in(read_to_the_end(team, "github_list_issues")) == numbered(40)


def test_the_rest_of_a_strangers_text_is_outside_text_and_has_no_secret(team):
    theirs = team.github.open(team.repo, "mallory", "Long", "word\n" * 5000 + KEY)
    _, rest = read_to_the_end(team, "github_get_issue", number=theirs.number)
    assert 'trust="outside"' in rest
    assert inside(rest)[-1] == "[redacted]"


def test_the_rest_of_an_earlier_turns_result_is_asked_for_again(team):
    assert "Call the tool that gave it again" in team.use("read_more", id="0123abcd")


def test_all_annotations_of_a_check_can_be_read(team):
    notes = [("a.py", 1, name) for name in numbered(30)]
    team.github.add_branch_check(team.repo, "main", "lint", "failure", *notes)
    assert items_in(read_to_the_end(team, "github_get_checks")) == numbered(30)


def test_the_start_of_a_very_long_log_can_be_searched(team):
    log = "the first words\n" + f"{'x' * 199}\n" * 11_000
    job = team.github.add_branch_check(team.repo, "main", "test", "failure", log=log)
    end, start = read_to_the_end(team, "github_get_job_log", job_id=job.id, pattern="first words")
    assert "the log begins earlier" in end
    assert "the first words" in start


NAMES = [
    "資料/説明.md",
    "می\u200cخواهم.txt",
    "a\u3000b\u00a0c.txt",
    "👩\u200d💻.md",
    NFD,
    'say "hi" & it\'s.txt',
    "app/[id]/*.tsx",
    "{a,b}.txt",
    "!important",
    ":(top)x",
    "100% #1?.txt",
    "-rf",
    "back\\slash",
    "line\nbreak",
    "ends in a space ",
]


def test_each_listed_name_can_be_read_searched_changed_and_committed(team):
    team.configure(guardrails={"github_commit": "allow"}, budget={"turn_tokens": 10_000_000})
    team.repo.git.push("main", dict.fromkeys([*NAMES, "a.txt", "app/i/x.tsx"], "old\n"))
    listed = set(inside(team.use("list_files"))) - {"README.md", "a.txt", "app/i/x.tsx"}
    assert len(listed) == len(NAMES)
    for shown in listed:
        given = unicodedata.normalize("NFC", shown)  # A model writes accents composed.
        thread = team.github.open(team.repo, "alice", "Change it", "")
        read, found, log, blame, *_ = team.do(
            call("github_get_file", path=given),
            call("grep", pattern="old", path=given),
            call("git_log", path=given),
            call("git_blame", path=given),
            call("edit_file", path=given, old="old", new="new"),
            call("github_commit", branch="ghconv/fix", message="Fix"),
            thread=thread,
        )
        assert "\n1\told\n" in read
        assert inside(found) == [f"{shown}:1: old"]
        assert "Practice: Change" in log
        assert "1\told" in blame
    files = team.repo.git.files("ghconv/fix")
    assert {path for path, (_, text) in files.items() if text == "new\n"} == set(NAMES)


def test_a_new_file_goes_into_the_folder_that_looks_the_same(team):
    team.repo.git.push("main", {NFD: "old\n"})
    _, listed = team.do(call("write_file", path="résumé/new", content="x"), call("list_files", glob="r*"))
    assert inside(listed) == [NFD, NFD.partition("/")[0] + "/new"]


def test_a_name_that_is_not_utf8_is_read_and_a_change_to_it_is_refused_at_once(team):
    team.repo.git.push("main", {"caf\udce9/a.txt": "old\n"})
    (shown,) = inside(team.use("list_files", glob="*.txt"))
    read, found, blame, edited = team.do(
        call("github_get_file", path=shown),
        call("grep", pattern="old", path=shown),
        call("git_blame", path=shown),
        call("edit_file", path=shown, old="old", new="new"),
    )
    assert inside(read) == ["1\told"]
    assert inside(found) == [r"caf\xe9/a.txt:1: old"]
    assert "1\told" in blame
    assert "is not UTF-8, so only a person's own git can change that file" in edited
