"""Code shows a waiting write exactly, and the model can neither hide that nor name it."""

from dataclasses import replace

import pytest

from ghconv.domain.effects import NewEffect
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.replies import Composer
from ghconv.features.approvals.previews import as_markdown, in_a_comment, shown
from ghconv.features.coding.planned import Edit
from ghconv.features.issues.effects import IssueUpdate, NewIssue
from ghconv.features.mcp.effects import McpCall
from ghconv.text.gfm import to_html
from tests.support.coding import a_commit, a_series
from tests.support.values import an_effect

REPO = "acme/widgets"
ABOUT = "repo: acme/widgets\nbranch: fix (new)\nstart: abc\nmessage: Fix"
ISSUE = NewIssue(repo=REPO, title="New", body="One\ntitle: Two\n`` ``` ``", labels=())
COMMIT = a_series(a_commit(files=("a",), diff="index 123..456 100644\n+</pre>\n+<img src=x> @bob \u202e\n"))


@pytest.mark.parametrize(
    ("operation", "text"),
    [
        pytest.param(
            ISSUE,
            "repo: acme/widgets\ntitle: New\nbody:\n  │ One\n  │ title: Two\n  │ `` ``` ``",
            id="no line passes for a field",
        ),
        pytest.param(
            IssueUpdate(repo=REPO, number=1, title="New", title_was="abc", add_labels=("bug",)),
            "repo: acme/widgets\nnumber: 1\ntitle: New\nadd_labels: ['bug']",
            id="what only code uses is left out",
        ),
        pytest.param(
            McpCall(repo=REPO, server="docs", tool="file", arguments="{}", writes=True, trusted=False),
            "server: docs\ntool: file\narguments: {}",
            id="a call",
        ),
        pytest.param(
            COMMIT,
            f"{ABOUT}\nfiles: a\n\n+</pre>\n+<img src=x> @bob \\u202e\n\n"
            "Evidence from ghconv: nothing was run on these files.",
            id="a commit",
        ),
        pytest.param(
            a_series(
                a_commit(
                    edits=(Edit(path="a", old="x", content="y"), Edit(path="b", content="z"), Edit(path="c"))
                )
            ),
            f"{ABOUT}\nedit: a\n  old: x\n  new: y\nwrite: b\n  content: z\ndelete: c",
            id="a commit from an old store",
        ),
    ],
)
def test_what_the_terminal_shows(operation, text):
    assert shown(operation) == text


def test_no_argument_ends_its_fence():
    assert as_markdown(ISSUE).endswith("  │ `` ``` ``\n````")


@pytest.mark.parametrize(("lines", "is_folded"), [(60, False), (61, True)])
def test_a_long_diff_is_folded(lines, is_folded):
    assert ("<details>" in as_markdown(a_series(a_commit(diff="+a\n" * lines)))) is is_folded


def test_of_a_commit_that_is_too_long_only_the_evidence_is_shown():
    text, whole = in_a_comment([an_effect(a_series(a_commit(diff="+a\n" * 1000)))], "helper", 1000)
    assert whole == []
    assert "only in the terminal" in text
    assert text.endswith("nothing was run on these files.")


def test_of_another_write_that_is_too_long_only_the_way_to_approve_it_is_shown():
    text, whole = in_a_comment([an_effect(replace(ISSUE, body="a" * 2000))], "helper", 1000)
    assert whole == []
    assert text.endswith("`ghconv approvals approve 0123abcd` shows all of it, and then asks.")


class Waiting:
    """A turn with one write that waits."""

    def __init__(self, parts):
        self.parts, self.task, self.effects = parts, parts.task(), Effects(parts.app.database)
        new = NewEffect(
            key=f"{self.task.key}:1",
            thread=None,
            asker="alice",
            tool="t",
            operation=COMMIT,
            waits_because="so",
        )
        self.id = parts.run(self.effects.ask(new, self.task)).id

    def reply(self, answer):
        composer = Composer(self.parts.app.live, self.parts.app.access.bot, self.effects, in_a_comment)
        return self.parts.run(composer.reply(self.task, Done(answer=answer))).reply.operation.body


@pytest.mark.parametrize("opening", ["<pre>", "<details>", "```", "<textarea>"])
def test_the_model_can_neither_hide_the_arguments_nor_have_them_rendered(parts, opening):
    page = to_html(Waiting(parts).reply(f"Fine.\n\n{opening}"))
    assert "&lt;img src=x&gt; @bob \\u202e\n</code>" in page
    assert "<details>" not in page.partition("Waiting for approval")[0]


@pytest.mark.parametrize(
    "spell",
    [
        pytest.param(str.upper, id="capitals"),
        pytest.param("\u200b".join, id="unseen characters"),
        pytest.param(lambda text: "".join(f"&#{ord(c)};" for c in text), id="entities"),
        pytest.param("<b></b>".join, id="tags"),
    ],
)
def test_only_code_names_an_approval(parts, spell):
    waiting = Waiting(parts)
    answer, _, by_code = waiting.reply(f"Comment `@helper /approve {spell(waiting.id)}`").partition("\n\n")
    assert answer.endswith("[redacted]`")
    assert f"`@helper /approve {waiting.id}`" in by_code
