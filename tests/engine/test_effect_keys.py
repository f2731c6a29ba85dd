"""Keys and markers are in stores and on GitHub for good. The released code computed each literal here."""

from dataclasses import fields, replace

import pytest

from ghconv.app import effect_kinds
from ghconv.domain.effects import Purpose, effect_key
from ghconv.features.coding.pulls import NewPull
from ghconv.features.issues.effects import IssueUpdate, NewComment, NewIssue
from ghconv.features.reviews.publication import Publication
from ghconv.text.marker import marker_for

REPO = "acme/widgets"
AWKWARD = 'it\'s "quoted" \\ \n\t\0 é 中 👀 \u200b \x7f {x}'


RELEASED = {
    "e59cd8eadd6f23be62c6": NewIssue(repo=REPO, title="", body="", labels=()),
    "edf8903968002d0b5f6f": NewIssue(repo=REPO, title="it's", body='"so"', labels=("bug",)),
    "4448aba277c55868680f": NewIssue(repo=REPO, title=AWKWARD, body="b", labels=("a, b", AWKWARD)),
    "0e9f3274251dc045bdeb": NewComment(repo=REPO, number=12, body=AWKWARD),
    "46168705bdbee3955b8d": IssueUpdate(repo=REPO, number=1),
    "cd46f19e38eeccaf9aa4": IssueUpdate(repo=REPO, number=1, state="closed"),
    "93f52f5217c4c7914c08": IssueUpdate(repo=REPO, number=1, title="None"),
    "fa769eef5c8e055a358b": IssueUpdate(repo=REPO, number=1, add_labels=("a",), remove_labels=("b", "c")),
    "24cbb7efdf32177f52d7": NewPull(repo=REPO, head="fix/é", base="main", title="t", body=AWKWARD),
    "91cf0bd6724b3a58414f": Publication(repo=REPO, number=2, findings=()),
    "c045906836e187b549f5": Publication(repo=REPO, number=2, findings=(1,)),
    "37b4a2244547718710c8": Publication(repo=REPO, number=2, findings=(1, 3, 10)),
}


@pytest.mark.parametrize(("digest", "operation"), RELEASED.items(), ids=RELEASED)
def test_an_effect_has_the_key_that_the_release_gave_it(digest, operation):
    assert effect_key("comment:7", operation) == f"comment:7:{digest}"


def test_what_can_move_while_a_turn_resumes_is_no_part_of_a_key():
    update = IssueUpdate(repo=REPO, number=1, title="None")
    assert effect_key("x", replace(update, title_was="abc")) == effect_key("x", update)


def test_a_reply_has_the_marker_that_the_release_gave_it():
    assert marker_for(Purpose.REPLY.key("comment:7")) == "<!-- ghconv:a1b1aafb46f057d25e86 -->"


STORED_FIELDS = {
    "InboxUpdate": "repo number",
    "IssueUpdate": (
        "repo number state title add_labels remove_labels reason add_assignees "
        "remove_assignees title_was in_discussion"
    ),
    "McpCall": "repo server tool arguments writes trusted",
    "NewComment": "repo number body in_discussion",
    "NewIssue": "repo title body labels",
    "NewPull": "repo head base title body head_at after_commit",
    "Progress": "repo number task_key body",
    "Publication": "repo number findings",
    "PullUpdate": "repo number title body ready text_was after_commit",
    "Remember": "repo text",
    "Reply": "repo number lane body asked_at_url only_if_private in_discussion adds_to",
    "ReviewNotice": "repo number",
    "ReviewReply": "repo number lane body resolve after_commit",
    "Series": "repo branch start exists commits diff_from unsigned base brings_outside_code",
}


@pytest.mark.parametrize(("name", "stored"), STORED_FIELDS.items(), ids=STORED_FIELDS)
def test_a_row_has_the_kind_and_begins_with_the_fields_that_the_release_gave_it(name, stored):
    (kind,) = (kind for kind in effect_kinds() if name == kind.KIND)
    assert " ".join(field.name for field in fields(kind)).startswith(stored)
