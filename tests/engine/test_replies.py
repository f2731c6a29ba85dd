"""What a handler has answered is cleaned, and cut to fit a comment."""

import pytest

from ghconv.domain.effects import EffectState
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.replies import Composer, report_on
from ghconv.features.approvals.previews import in_a_comment
from ghconv.features.issues.effects import IssueUpdate, NewIssue
from ghconv.features.mcp.effects import McpCall
from ghconv.features.notes.tool import Remember
from ghconv.text.marker import marked
from tests.support.project import SECRET
from tests.support.values import a_task, an_effect

REPO = "acme/widgets"
ISSUE = NewIssue(repo=REPO, title="New", body="", labels=())
CALL = McpCall(repo=REPO, server="docs", tool="file", arguments="{}", writes=True, trusted=False)


def composed(parts, answer):
    app = parts.app
    composer = Composer(app.live, app.access.bot, Effects(app.database), in_a_comment)
    return parts.run(composer.reply(a_task(), Done(answer=answer))).reply.operation.body


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        pytest.param("```\nleft open", "```\nleft open\n```", id="an open fence"),
        pytest.param(
            "Thanks @alice, @bystander and @acme/core\n```\n@property\n```",
            "Thanks @alice, @\u200bbystander and @\u200bacme/core\n```\n@property\n```",
            id="only the asker is pinged",
        ),
        pytest.param(
            "See https://example.com/?q=@types/node and [d](https://x.dev/#@param)",
            "See https://example.com/?q=@types/node and [d](https://x.dev/#@param)",
            id="what only looks like a ping",
        ),
        pytest.param(f"Here: `{SECRET}`", "Here: `[redacted]`", id="a secret"),
    ],
)
def test_what_is_posted(parts, written, posted):
    assert composed(parts, written) == posted


@pytest.mark.parametrize("limit", [65536, 100])
def test_a_long_reply_fits_the_limit_with_its_marker(parts, limit):
    parts.configure(max_comment_length=limit)
    body = composed(parts, "Here:\n```\n" + "a line\n" * 10_000 + "```")
    assert limit - 10 < len(marked(body, "a key")) <= limit
    assert body.endswith("\n```\n\n…(truncated)")


@pytest.mark.parametrize(
    ("operation", "facts", "told"),
    [
        pytest.param(ISSUE, {"state": EffectState.FAILED}, None, id="most kinds leave it to the model"),
        pytest.param(ISSUE, {"state": EffectState.SENDING}, None, id="in doubt, but it can be looked for"),
        pytest.param(
            IssueUpdate(repo=REPO, number=1),
            {"state": EffectState.FAILED, "outcome": "no label"},
            "`a_tool` failed: no label",
            id="a failed update",
        ),
        pytest.param(IssueUpdate(repo=REPO, number=1), {"state": EffectState.DONE}, None, id="a made update"),
        pytest.param(
            Remember(repo=REPO, text="Use tabs."),
            {"state": EffectState.DONE, "outcome": "it is kept as note 1"},
            "`a_tool` is done, and it is kept as note 1: `Use tabs.`",
            id="a kept note",
        ),
        pytest.param(
            CALL,
            {"state": EffectState.FAILED, "ended_in_doubt": True},
            "I do not know whether `a_tool` ran, and I have not repeated it. Check on its server.",
            id="in doubt, and nobody can look for it",
        ),
        pytest.param(
            CALL,
            {"state": EffectState.FAILED, "outcome": "It may have been written all the same."},
            None,
            id="the wording of an outcome is no doubt",
        ),
    ],
)
def test_what_a_reply_must_tell_of_a_write(operation, facts, told):
    assert report_on(an_effect(operation, **facts)) == told
