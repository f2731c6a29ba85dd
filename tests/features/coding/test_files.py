"""The file tools change exactly what they are asked to, once, and under any name that a list shows."""

import unicodedata

import pytest

from ghconv.agent.turn import Earlier
from ghconv.domain.files import EXECUTABLE, LINK, PLAIN
from ghconv.practice.loopback import HANG_UP
from ghconv.practice.model import call
from standins.model import together
from tests.support.coding import COMMIT, committed, edit, inside, write
from tests.support.models import in_order
from tests.support.paths import NFD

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


def test_what_the_model_cannot_see_of_a_file_is_committed_as_it_was(coder):
    coder.needs_no_approval()
    attributes = b"* text=auto eol=lf ident\n"
    files = {"a": b"caf\xe9 = 1\r\nb\n", "b": b"\xef\xbb\xbfa\r\nb", ".gitattributes": attributes}
    coder.repo.git.push("main", files)
    coder.do(edit("caf\ufffd = 1", "caf\ufffd = 2\nx"), write("a\nc\n", "b"), COMMIT)
    assert committed(coder) == files | {"a": b"caf\xe9 = 2\r\nx\r\nb\n", "b": b"\xef\xbb\xbfa\r\nc"}


def test_a_moved_script_stays_one_and_a_new_one_can_be(coder):
    coder.needs_no_approval()
    coder.repo.git.push("main", {"bin/old.sh": "echo\n"}, EXECUTABLE)
    moving = call("move_file", path="bin", to="tools")
    coder.do(moving, write("x\n", "new.sh", executable=True), write("x\n"), COMMIT)
    modes = {path: mode for path, (mode, _) in coder.repo.git.files("ghconv/fix").items()}
    assert modes == {"tools/old.sh": EXECUTABLE, "new.sh": EXECUTABLE, "a": PLAIN, "README.md": PLAIN}


def test_changes_that_are_refused(coder):
    coder.repo.git.push("main", {"link": str(coder.folder)}, LINK)
    coder.repo.git.push("main", {"docs/index.md": "x"})
    closed = (".github/workflows/ci.yml", "/.GitHub/x", ".github", ".gitea/workflows/ci.yml", ".Forgejo/x")
    cases = [
        (write("x", "link"), "is a link"),
        (write("x", "link/inside"), "link is not a folder"),
        (write("x", "README.md/inside"), "README.md is not a folder"),
        (write("x", "docs"), "is a folder"),
        (edit("t", "x", "link"), "is a link"),
        (edit("e", "x", "README.md"), "must occur once"),
        (call("delete_file", path="missing"), "there is no missing"),
        (call("move_file", path="link", to="README.md"), "exists already"),
        (call("move_file", path="README.md", to="b/.git:x"), "git does not take"),
        (call("move_file", path="README.md", to=".github/README.md"), "is never written"),
        (write("ghp_" + "a" * 36, "key"), "would gain a secret"),
        *((write("x", path), "is not a path") for path in ("../outside", "a/../.github/x")),
        *((write("x", path), "is never written") for path in (*closed, "FORGEJ~1/x", "a/.git/config")),
        (write("x", "./.github/x"), "is never written"),
        (COMMIT, "this commit would change nothing"),
    ]
    for (_, wanted), told in zip(cases, coder.do(*(change for change, _ in cases)), strict=True):
        assert wanted in told


def test_a_fix_on_a_release_starts_from_that_branch(coder):
    coder.needs_no_approval()
    coder.repo.git.push("release", {"a": "old\n"})
    _, kept, *_ = coder.do(
        write("stray\n", "b"),
        call("checkout", ref="release"),
        call("checkout", ref="release", discard=True),
        edit("old", "new"),
        COMMIT,
    )
    assert "Commit them first" in kept
    assert committed(coder) == {"a": b"new\n"}
    assert coder.repo.git.at("ghconv/fix").parent == coder.repo.git.branches["release"]


def test_each_listed_name_can_be_read_searched_changed_and_committed(coder):
    coder.needs_no_approval()
    coder.repo.git.push("main", dict.fromkeys([*NAMES, "a.txt", "app/i/x.tsx"], "old\n"))
    with coder.turn() as gate:
        listed = set(inside(coder.through(gate, "list_files"))) - {"README.md", "a.txt", "app/i/x.tsx"}
        as_given = {shown: unicodedata.normalize("NFC", shown) for shown in listed}  # As a model writes it.
        for shown, path in as_given.items():
            assert "\n1\told\n" in coder.through(gate, "github_get_file", path=path)
            assert inside(coder.through(gate, "grep", pattern="old", path=path)) == [f"=== {shown}", "1: old"]
            assert "Practice: Change" in coder.through(gate, "git_log", path=path)
            assert "1\told" in coder.through(gate, "git_blame", path=path)
    coder.do(*(edit("old", "new", path) for path in as_given.values()), COMMIT)
    assert {path for path, content in committed(coder).items() if content == b"new\n"} == set(NAMES)


def test_a_new_file_goes_into_the_folder_that_looks_the_same(coder):
    coder.repo.git.push("main", {NFD: "old\n"})
    _, listed = coder.do(write("x", "résumé/new"), call("list_files", glob="r*"))
    assert inside(listed) == [NFD, NFD.partition("/")[0] + "/new"]


def test_a_name_that_is_not_utf8_is_read_and_changed(coder):
    coder.repo.git.push("main", {"caf\udce9/a.txt": "old\n"})
    shown = r"caf\xe9/a.txt"
    listed, read, found, blame, edited = coder.do(
        call("list_files", glob="*.txt"),
        call("github_get_file", path=shown),
        call("grep", pattern="old", path=shown),
        call("git_blame", path=shown),
        edit("old", "new", shown),
    )
    assert inside(listed) == [shown]
    assert inside(read) == ["1\told"]
    assert inside(found) == [f"=== {shown}", "1: old"]
    assert "1\told" in blame
    assert "Edited" in edited


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("edit_file", {"path": "a", "old": "one", "new": "one\nmore"}), ("run", {"command": "echo more >> a"})],
)
def test_a_call_that_another_attempt_repeats_changes_nothing_again(boxed, tool, arguments):
    boxed.repo.git.push("main", {"a": "one\n"})
    task = boxed.task()
    for _ in range(2):
        with boxed.turn(task=task) as gate:
            boxed.run(gate.call(gate.tools[tool], arguments, call_id="the same", room=1000))
    assert inside(boxed.use("github_get_file", path="a")) == ["1\tone", "2\tmore"]


@pytest.mark.slow
def test_an_edit_is_not_made_twice_after_a_kill(team):
    team.cli("sweep")
    team.repo.git.push("main", {"a": "one\n"})
    team.github.interfere("GET .*/search/", lambda _: child.process.kill() or HANG_UP)
    moving, search = call("move_file", path="a", to="b"), call("github_search", kind="issues", query="x")
    in_order(team, together(edit("one", "one\nmore"), moving, search), COMMIT, "Done.")
    team.say("alice", "@helper go")
    with team.start("sweep") as child:
        assert child.process.wait(60) < 0
    team.cli("sweep")
    assert "Denied" not in team.model.prompts[-1].text
    team.approve_all()
    assert committed(team) == {"b": b"one\nmore\n"}


def test_a_file_that_was_written_just_before_a_restart_can_be_written_again(coder):
    def put(gate, content):
        arguments = {"path": "a", "content": content}
        return coder.run(gate.call(gate.tools["write_file"], arguments, call_id=content, room=9999))

    with coder.turn(task=(task := coder.task())) as gate:
        in_the_transcript = put(gate, "one\n")
        put(gate, "two\n")
    with coder.turn(task=task) as gate:
        gate.turn.keep(Earlier(results=[in_the_transcript]))
        put(gate, "two\n")
        assert "Written." in put(gate, "three\n")


def test_a_file_that_was_pushed_to_since_an_earlier_turn_read_it_is_not_written_whole(team):
    team.repo.git.push("main", {"a.txt": "one\ntwo\n"})
    team.use("github_get_file", path="a.txt")
    team.repo.git.push("main", {"a.txt": "one\ntheirs\n"})
    refusal, _ = team.do(
        call("write_file", path="a.txt", content="1\ntwo\n"), call("github_get_file", path="a.txt")
    )
    assert "not read all of a.txt" in refusal
    assert "Written" in team.use("write_file", path="a.txt", content="1\ntheirs\n")
    assert "Written" in team.use("write_file", path="a.txt", content="2\ntheirs\n")


@pytest.mark.parametrize("reading", [{"ref": "main"}, {"end_line": 1}], ids=["elsewhere", "in part"])
def test_a_file_is_not_written_whole_from_a_reading_of_something_else(coder, reading):
    coder.repo.git.push("main", {"a": "one\ntwo\n"})
    coder.repo.git.push("ghconv/fix", {"a": "one\ntheirs\n"})
    read = call("github_get_file", path="a", **reading)
    assert "not read all of a" in coder.do(call("checkout", ref="ghconv/fix"), read, write("1\ntwo\n"))[-1]
