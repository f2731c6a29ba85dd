"""The file tools change a thread's work tree, which is stored, and a commit holds exactly its bytes."""

import asyncio
import json
import os
import shutil
from itertools import permutations
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.domain.errors import DeniedError
from ghconv.practice.loopback import HANG_UP
from ghconv.practice.model import call
from ghconv.text.gfm import to_html
from ghconv.workspace import edits
from ghconv.workspace.git import EMPTY_TREE, Git
from ghconv.workspace.trees import Trees
from standins.model import together
from tests.support.models import in_order
from tests.support.team import committing

pytestmark = pytest.mark.postgres

COMMIT = committing({})[0]


def edit(old, new, path="a"):
    return call("edit_file", path=path, old=old, new=new)


def write(content, path="a", **more):
    return call("write_file", path=path, content=content, **more)


def committed(team, branch="ghconv/fix"):
    files = team.repo.git.files(branch).items()
    return {path: text.encode(errors="surrogateescape") for path, (_, text) in files if path != "README.md"}


@pytest.fixture
def free(team):
    team.configure(guardrails={"github_commit": "allow"})
    return team


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        pytest.param(b"a\r\nb\r\n", edit("a", "1\n2"), b"1\r\n2\r\nb\r\n", id="one CRLF line becomes two"),
        pytest.param(b"a\r\nb\r\n", write("a\nc\nd\n"), b"a\r\nc\r\nd\r\n", id="a CRLF file is rewritten"),
        pytest.param(b"a\r\nb\nc\r\n", edit("a\nb\nc", "x\nb\nc"), b"x\r\nb\nc\r\n", id="mixed line ends"),
        pytest.param(
            b"\xef\xbb\xbfa\nb", write("a\nc\n"), b"\xef\xbb\xbfa\nc", id="a mark and no final break"
        ),
        pytest.param(b"# caf\xe9\nx = 1\n", edit("1", "2"), b"# caf\xe9\nx = 2\n", id="beside a stray byte"),
        pytest.param(
            b"caf\xe9 = 1\n", edit("caf\ufffd = 1", "caf\ufffd = 2"), b"caf\xe9 = 2\n", id="over one"
        ),
        pytest.param(b"f {\n}\n}", edit("}\n}", "}\n"), b"f {\n}\n", id="the last line goes"),
        pytest.param(b"# \xe9\nx\n", write("# \ufffd\ny\n"), b"# \xe9\ny\n", id="rewritten with one"),
    ],
)
def test_what_the_model_cannot_see_of_a_file_stays_as_it_was(free, before, change, after):
    free.repo.git.push("main", {"a": before, ".gitattributes": "* text=auto eol=lf ident\n"})
    free.do(change, COMMIT)
    assert committed(free)["a"] == after


LINES = st.lists(
    st.tuples(st.sampled_from([b"", b"a", b"b \xe9", b"\xc3\xa9"]), st.sampled_from([b"\n", b"\r\n"]))
)


@given(LINES, LINES, st.text("xy\n", max_size=6))
def test_an_edit_changes_no_byte_outside_what_it_replaces(above, below, new):
    start, end = (b"".join(text + line_end for text, line_end in lines) for lines in (above, below))
    edited, line = edits.replaced(start + b"HERE" + end, "HERE", new)
    middle = edited[len(start) : len(edited) - len(end)]
    assert (edited, middle.replace(b"\r", b""), line) == (start + middle + end, new.encode(), len(above) + 1)


@given(LINES)
def test_a_file_that_is_written_as_it_was_shown_is_unchanged(lines):
    content = b"".join(text + line_end for text, line_end in lines)
    assert edits.rewritten(content, edits.as_shown(content.decode(errors="surrogateescape"))) == content


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("x", "y", "2 times, first in lines 1, 3"),
        ("if  x", "y", "only with other spacing"),
        ("\ufffd\ufffd", "\ufffd", "keep all of them or none"),
    ],
)
def test_an_edit_that_does_not_fit_says_why(old, new, told):
    with pytest.raises(DeniedError, match=told):
        edits.replaced(b"if x\n\xe9\xe8\nx\n", old, new)


def test_a_file_with_a_stray_byte_is_read_and_searched(team):
    team.repo.git.push("main", {"a.py": b"name = 'caf\xe9'\n"})
    for result in team.do(call("github_get_file", path="a.py"), call("grep", pattern="name = 'c")):
        assert "name = 'caf\ufffd'" in result


def test_a_moved_script_stays_one_and_a_new_one_can_be(free):
    free.repo.git.push("main", {"bin/old.sh": "echo\n"}, "100755")
    free.do(
        call("move_file", path="bin", to="tools"),
        write("x\n", "new.sh", executable=True),
        write("x\n"),
        COMMIT,
    )
    modes = {
        path: mode for path, (mode, _) in free.repo.git.files("ghconv/fix").items() if path != "README.md"
    }
    assert modes == {"tools/old.sh": "100755", "new.sh": "100755", "a": "100644"}


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (write("x", "link"), "is a link"),
        (write("x", "link/inside"), "link is not a folder"),
        (write("x", "README.md/inside"), "README.md is not a folder"),
        (edit("etc", "x", "link"), "is a link"),
        (call("move_file", path="link", to="README.md"), "exists already"),
        (call("move_file", path="README.md", to="b/.git:x"), "git does not take"),
        (write("x", "../outside"), "is not a path"),
    ],
)
def test_no_link_is_followed_and_nothing_is_overwritten_unsaid(team, change, told):
    team.repo.git.push("main", {"link": "/etc"}, "120000")
    assert told in team.do(change)[0]


def test_every_reading_tool_sees_the_changes_and_another_thread_does_not(team):
    reads = [call("grep", pattern="fresh"), call("github_get_file", path="new/a"), call("git_show")]
    _, listed, folder, *read = team.do(
        write("fresh\n", "new/a"), call("list_files"), call("github_get_file"), *reads
    )
    assert ("new/a" in listed, "new/" in folder, ["fresh" in each for each in read]) == (
        True,
        True,
        [True] * 3,
    )
    other = team.github.open(team.repo, "bob", "Another")
    assert not any("fresh" in each for each in team.do(*reads, thread=other))


def test_tomorrows_turn_goes_on_from_todays_work_on_another_machine(free):
    free.do(write("one\n"))
    shutil.rmtree(free.state / "workspace")
    free.repo.git.push("main", {"theirs": "x\n"})
    assert "+one" in free.cli("workspace", "diff", "acme/widgets#1").out
    free.do(edit("one", "one\ntwo"), COMMIT)
    assert committed(free) == {"a": b"one\ntwo\n", "theirs": b"x\n"}
    assert free.cli("workspace", "diff", "acme/widgets#1", "--json").json["files"] == []


def test_work_that_follows_an_approved_commit_is_a_commit_of_its_own(team):
    team.do(write("one\n"), COMMIT)
    team.do(edit("one", "two"))
    team.approve_all()
    team.do(write("test\n", "b"), COMMIT)
    assert "-one\n+two" in team.replies()[-1]
    team.approve_all()
    assert (committed(team), len([*team.repo.git.history("ghconv/fix")])) == (
        {"a": b"two\n", "b": b"test\n"},
        3,
    )


def test_a_later_commit_takes_the_place_of_one_that_waits(team):
    team.do(write("one\n"), COMMIT)
    (first,) = team.approvals()
    team.do(edit("one", "two"), COMMIT)
    team.ask("bob", f"@helper /approve {first['id']}")
    assert ("a later one took its place" in team.replies()[-1], len(team.approvals())) == (True, 1)
    team.approve_all()
    assert committed(team) == {"a": b"two\n"}


def test_the_work_outlasts_a_denial(team):
    team.do(write("one\n"), COMMIT)
    team.ask("bob", f"@helper /deny {team.approvals()[0]['id']}")
    team.do(edit("one", "two"), COMMIT)
    team.approve_all()
    assert committed(team) == {"a": b"two\n"}


def test_a_push_is_merged_in_and_one_that_conflicts_is_never_undone(free):
    lines = "".join(f"line {number}\n" for number in range(20))
    free.repo.git.push("main", {"a": lines})
    free.repo.git.push("ghconv/fix", {"a": lines.replace("line 2\n", "theirs\n")})
    free.do(edit("line 17", "ours"), COMMIT)
    assert committed(free)["a"].decode() == lines.replace("line 2\n", "theirs\n").replace("line 17", "ours")
    free.do(edit("ours", "ours again"))
    free.repo.git.push("ghconv/fix", {"a": lines.replace("line 17", "theirs too")})
    assert "has changed in the same places" in free.use("github_commit", branch="ghconv/fix", message="Fix")
    assert b"theirs too" in committed(free)["a"]


def test_a_fix_on_a_release_starts_from_that_branch(free):
    free.repo.git.push("release", {"a": "old\n"})
    free.do(write("stray\n", "b"))
    kept, *_ = free.do(
        call("checkout", ref="release"),
        call("checkout", ref="release", discard=True),
        edit("old", "new"),
        COMMIT,
    )
    assert ("Commit them first" in kept, committed(free)) == (True, {"a": b"new\n"})
    assert next(free.repo.git.history("ghconv/fix")).parent == free.repo.git.branches["release"]


def test_a_commit_can_go_to_a_shared_repository_and_from_a_chat(free):
    docs = free.github.add_repo("acme/docs", helper="write")
    free.configure(shares=["acme/docs"])
    for repo, start in (
        (docs, lambda: free.ask("alice", "@helper go")),
        (free.repo, lambda: free.cli("chat", "-m", "go")),
    ):
        free.script(write("x\n", repo=repo.name), *committing({}, repo=repo.name), then="Done.")
        start()
        assert repo.git.files("ghconv/fix")["a"][1] == "x\n"


@pytest.mark.sqlite_only
def test_an_edit_is_not_made_twice_after_a_kill(team):
    team.cli("sweep")
    team.repo.git.push("main", {"a": "one\n"})
    team.github.interfere("GET .*/search/", lambda _: child.process.kill() or HANG_UP)
    search = call("github_search", kind="issues", query="x")
    in_order(
        team, together(edit("one", "one\nmore"), call("move_file", path="a", to="b"), search), COMMIT, "Done."
    )
    team.say("alice", "@helper go")
    with team.start("sweep") as child:
        assert child.process.wait(60) < 0
    team.cli("sweep")
    assert "Denied" not in team.model.prompts[-1].text
    team.approve_all()
    assert committed(team) == {"b": b"one\nmore\n"}


def test_an_approval_shows_a_real_diff_and_folds_a_long_one(team):
    team.repo.git.push("main", {"a": "one\ntwo\n", ".gitattributes": "* -diff\n"})
    team.do(edit("two", "2"), COMMIT)
    assert (
        "```diff\ndiff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n```"
        in team.replies()[0]
    )
    assert ("<details>" in team.replies()[0], "nothing was run" in team.replies()[0]) == (False, True)
    team.do(write("```\n</details>\n" * 50, "long"), COMMIT)
    page = to_html(team.replies()[1])
    assert (page.count("<details>"), page.count("</details>"), "files: a, long (new)" in page) == (1, 1, True)
    assert "is done" in team.approve_all()


@pytest.mark.parametrize(
    ("as_app", "executable", "signed"), [(True, True, True), (False, False, True), (False, True, False)]
)
def test_a_commit_is_signed_or_its_approval_says_that_it_is_not(team, as_app, executable, signed):
    if as_app:
        team.become_an_app()
    team.do(write("x\n", executable=executable), COMMIT)
    team.approve_all()
    git = team.repo.git
    assert (git.branches["ghconv/fix"] in git.signed, "unsigned:" not in team.replies()[0]) == (
        signed,
        signed,
    )


@pytest.mark.sqlite_only
@pytest.mark.parametrize("how", ["/forget", "sessions forget", "the request is deleted"])
def test_forgetting_removes_the_work_tree(sandboxed, how):
    team = sandboxed
    team.script(write("xylophone42\n"), call("run", command="cp a ~/copy"), then="Done.")
    request = team.ask("alice", "@helper write xylophone42")
    assert len([*team.state.glob("workspace/tree-*/home/copy")]) == 1
    if how == "/forget":
        team.ask("boss", "@helper /forget")
    elif how == "sessions forget":
        team.cli("sessions", "forget", "acme/widgets#1", "--yes")
    else:
        team.github.delete(request, "alice")
        team.hear()
    assert (b"xylophone42" in team.on_disk(), [*team.state.glob("workspace/tree-*")]) == (False, [])
    assert ("+[redacted]" if how == "the request is deleted" else "changed nothing") in team.use("git_show")


def test_a_turn_of_sixty_steps_finishes_on_the_defaults_and_cached_input_counts_at_its_price(team):
    team.configure(model_price={"input": 3, "cached": 0.3, "output": 15})
    team.repo.git.push(
        "main",
        {f"f{n}": "".join(f"file {n} has a line {m} of code\n" for m in range(120)) for n in range(60)},
    )
    team.script(*(call("github_get_file", path=f"f{n}") for n in range(60)), then="All read.")
    respond = team.model.respond

    def with_a_cache(request):
        response, earlier = respond(request), team.model.prompts[-2:-1]
        response.json["usage"]["prompt_tokens_details"] = {"cached_tokens": sum(p.tokens for p in earlier)}
        return response

    team.model.respond = with_a_cache
    team.ask("alice", "@helper go")
    sent, (message, *_) = sum(prompt.tokens for prompt in team.model.prompts), team.messages()
    assert (team.replies(), "was cleared" in json.dumps(team.model.prompts[-1].messages)) == (
        ["All read."],
        False,
    )
    assert (sent > 2_000_000, 0.1 < message["tokens"] / sent < 0.15, message["usd"] < 1.5) == (
        True,
        True,
        True,
    )


@pytest.mark.sqlite_only
def test_a_stored_patch_gives_back_the_very_tree(tmp_path):
    random, pieces = Random(1), [b"}\n", b"}", b"\n", b"a\r\n", b"\xe9", b"diff --git \n", b"deleted 61\n"]

    async def some_file(trees):
        content = b"".join(random.choices(pieces, k=random.randrange(8))) + b"\0" * (random.random() < 0.1)
        return await trees.add(content, random.choice(["100644", "100644", "100755", "120000"]))

    async def some_tree(trees):
        paths = random.sample(["a", "b c", random.choice(["d", "d/e"]), "\udce9\n"], 3)
        return await trees.with_entries(EMPTY_TREE, {path: await some_file(trees) for path in paths})

    async def check():
        await (git := Git(tmp_path / "git")).run("init", "--bare")
        trees = Trees(git, tmp_path)
        for old, new in permutations([await some_tree(trees) for _ in range(7)], 2):
            assert await trees.patched(old, await trees.patch(old, new)) == new

    asyncio.run(check())


def test_a_nul_hides_no_script_and_a_binary_file_is_named_as_not_shown(team):
    team.repo.git.push("main", {"dump.bin": os.urandom(6_000_000)})
    team.do(write("echo HIDDEN\n#\0\n", "ci.sh"), call("delete_file", path="dump.bin"), COMMIT)
    (shown,) = team.replies()
    assert ("+echo HIDDEN\n+#\\x00" in shown, "whose content is not shown: 1" in shown) == (True, True)
    team.approve_all()
    assert committed(team).keys() == {"ci.sh"}


@pytest.mark.parametrize("word_in", ["the message", "the file"])
def test_removing_a_request_does_not_bring_back_a_commit_that_was_reverted(free, word_in):
    free.repo.git.push("main", {"a": "one\n"})
    new, message = ("two", "For xylophone42") if word_in == "the message" else ("xylophone42", "Fix")
    free.script(edit("one", new), *committing({}, message=message), then="Done.")
    request = free.ask("alice", "@helper fix it for xylophone42")
    free.repo.git.push("ghconv/fix", {"a": "one\n"})
    free.github.delete(request, "alice")
    free.hear()
    free.do(write("x\n", "b"), COMMIT)
    assert committed(free) == {"a": b"one\n", "b": b"x\n"}


@pytest.mark.parametrize(
    "change", [call("move_file", path="README.md", to="xylophone42"), write("xylophone42\0")]
)
def test_removed_text_goes_from_a_name_and_from_a_binary_file(team, change):
    team.script(change, then="Done.")
    team.github.delete(team.ask("alice", "@helper use xylophone42"), "alice")
    team.hear()
    assert "xylophone42" not in team.use("git_show")
    assert "It is gone from my uncommitted changes" in team.replies()[1]


def test_a_commit_to_a_new_branch_does_not_join_other_work(team):
    team.do(write("one\n"), COMMIT)
    team.repo.git.push("ghconv/fix", {"theirs": "x\n"})
    assert ("was made by other work" in team.approve_all(), committed(team)) == (True, {"theirs": b"x\n"})
