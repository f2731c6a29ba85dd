"""What every kind of effect declares, and what the store and the eraser make of it."""

import base64
import json
from dataclasses import asdict, dataclass, fields, replace

import pytest

from ghconv.app import effect_kinds
from ghconv.domain.effects import EffectState, NewEffect, in_sending_order
from ghconv.domain.operations import Operation
from ghconv.engine.effects import Effects
from ghconv.features.issues.effects import IssueUpdate, NewIssue
from ghconv.features.mcp.effects import McpCall
from tests.support.coding import a_commit, a_series
from tests.support.values import an_effect

REPO = "acme/widgets"
ISSUE = NewIssue(repo=REPO, title="New", body="", labels=())
CALL = McpCall(repo=REPO, server="docs", tool="file", arguments="{}", writes=True, trusted=False)
COMMIT = a_series(
    a_commit(
        message="acme", patch=base64.b64encode(b"+acme \xff").decode(), files=("acme.txt",), diff="+acme"
    ),
    branch="acme",
)


@dataclass(frozen=True, kw_only=True)
class Unlisted(Operation):
    KIND, KEYED = "Unlisted", ()
    NOT_MASKED = ("address",)
    address: str = "acme"
    words: tuple[str, ...] = ("acme",)


class WithoutAcme:
    def value(self, value):
        return json.loads(json.dumps(value).replace("acme", "***"))

    def patch(self, patch):
        return patch.replace("+acme", "+(gone)")


def masked(operation):
    return operation.masked(asdict(operation), WithoutAcme())


def test_no_two_kinds_share_a_name():
    names = [kind.KIND for kind in effect_kinds()]
    assert sorted(names) == sorted(set(names))


@pytest.mark.parametrize("kind", effect_kinds())
def test_a_kind_names_only_fields_that_it_has(kind):
    assert {*kind.NOT_MASKED, *kind.NOT_PREVIEWED} <= {field.name for field in fields(kind)}


def test_all_text_is_masked_but_for_the_repository_and_what_a_kind_exempts():
    assert masked(Unlisted(repo=REPO)) == {"repo": REPO, "address": "acme", "words": ["***"]}


def test_a_commits_changes_are_masked_as_patches():
    (clean,) = masked(COMMIT)["commits"]
    assert base64.b64decode(clean["patch"]) == b"+(gone) \xff"
    assert clean["diff"] == "+(gone)"
    assert clean["message"] == "***"
    assert masked(COMMIT)["branch"] == "acme"


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        pytest.param('{\n  "text": "\\u0061cme é"\n}', '{"text": "*** é"}', id="behind an escape"),
        pytest.param('{\n  "text": "other"\n}', '{\n  "text": "other"\n}', id="untouched, so byte for byte"),
    ],
)
def test_a_calls_arguments_are_masked_inside_their_json(given, kept):
    assert masked(replace(CALL, arguments=given))["arguments"] == kept


@pytest.mark.parametrize(
    ("operation", "facts", "must_not"),
    [
        pytest.param(ISSUE, {"state": EffectState.SENDING}, False, id="it can be looked for"),
        pytest.param(CALL, {}, False, id="it has not left"),
        pytest.param(CALL, {"state": EffectState.SENDING}, True, id="it may have left"),
        pytest.param(
            CALL, {"state": EffectState.FAILED, "ended_in_doubt": True}, True, id="given up in doubt"
        ),
        pytest.param(CALL, {"state": EffectState.FAILED, "result": "No."}, True, id="it was answered"),
        pytest.param(replace(CALL, writes=False), {"state": EffectState.SENDING}, False, id="it only reads"),
    ],
)
def test_what_must_not_be_resent(operation, facts, must_not):
    assert an_effect(operation, **facts).must_not_be_resent is must_not


def test_a_kind_that_goes_first_passes_the_others():
    update = IssueUpdate(repo=REPO, number=1)
    ordered = in_sending_order(map(an_effect, (ISSUE, update, COMMIT)))
    assert [effect.operation for effect in ordered] == [COMMIT, ISSUE, update]


def asking_for(operation):
    return NewEffect(key="a key", thread=None, asker="alice", tool="a_tool", operation=operation)


@pytest.mark.postgres
@pytest.mark.parametrize("operation", [ISSUE, CALL, COMMIT], ids=lambda operation: operation.KIND)
async def test_an_operation_comes_out_of_the_store_as_it_went_in(store, operation):
    await Effects(store).ask(asking_for(operation), None)
    assert (await Effects(store).with_key("a key")).operation == operation


@pytest.mark.postgres
async def test_a_kind_that_no_feature_lists_is_not_stored(store):
    with pytest.raises(LookupError, match="No feature lists the kind of effect Unlisted"):
        await Effects(store).ask(asking_for(Unlisted(repo=REPO)), None)
    assert await Effects(store).with_key("a key") is None
