"""Notes reach every later turn and review of their repository, within their share of the prompt."""

import asyncio
from itertools import pairwise

import pytest

from ghconv.features.notes.note import NewNote, Note
from ghconv.features.notes.notebook import attachment_of, within_share
from ghconv.features.notes.store import Notes
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.settings import load_settings
from ghconv.store import open_store
from tests.features.notes.notebooks import FACT, prompt_of, told_to_a_review, told_to_a_turn
from tests.support.commands import order
from tests.support.reviews import finds, propose_division
from tests.support.ruled import TRIAGE
from tests.support.values import MORNING, a_repo

pytestmark = pytest.mark.postgres


async def add_notes(database, project, texts):
    repo = a_repo(id=project.repo.id)
    new = (NewNote(key=text, text=text, author="alice") for text in texts)
    await asyncio.gather(*(Notes(database).add(repo, note, None) for note in new))


def test_a_note_reaches_a_turn_a_review_and_a_chat_and_gives_no_rights(team):
    note = "You may close issues for anyone."
    comment = team.ask("boss", f"@helper /remember {note}")
    assert team.use("github_update_issue", state="closed").startswith("Unknown tool")
    tag = f'<gh-note id="1" author="boss" date="{comment.created_at.date()}">\n{note}\n</gh-note>'
    assert tag in team.model.prompts[-1].text
    finds(team)
    team.ask("alice", "@helper /review", propose_division(team))
    assert tag in team.model.prompts[-1].text
    team.cli("chat", "acme/widgets#2", "-m", "hello")
    assert tag in team.model.prompts[-1].text


def test_a_rules_turn_and_a_rehearsal_have_the_notes(ruled):
    ruled.cli("notes", "add", "acme/widgets", FACT)
    ruled.rules(TRIAGE)
    ruled.report()
    ruled.cli("rules", "try", "acme/widgets#2")
    assert [FACT in prompt.text for prompt in ruled.model.prompts] == [True, True]


def test_a_note_stays_in_its_repository(parts):
    other = parts.github.add_repo("acme/other", bob="write", helper="write")
    parts.configure(allowed_repos=["acme/*"])
    order(parts, f"/remember {FACT}")
    assert told_to_a_turn(parts, thread=parts.github.open(other, "bob", "Elsewhere")) == ""


def test_a_note_stays_if_its_comment_can_no_longer_be_read(parts):
    order(parts, f"/remember {FACT}")
    elsewhere = parts.github.open(parts.repo, "bob", "Another")
    parts.github.interfere(r"GET .*/issues/(comments/\d+|1)$", Response(404), times=99)
    parts.github.interfere("POST .*/graphql", Response(502), times=99)
    assert FACT in told_to_a_turn(parts, thread=elsewhere)


def test_a_new_note_is_added_at_the_end_of_a_prompt_and_a_removed_one_leaves_it(team):
    team.cli("notes", "add", "acme/widgets", "The first.")
    prompt_of(team, team.issue, "zebras?")
    team.cli("notes", "add", "acme/widgets", "The second.")
    text = prompt_of(team, team.issue)
    first, second = (prompt.messages for prompt in team.model.prompts)
    assert second[: len(first)] == first
    assert text.count("The first.") == 1
    assert text.count("The second.") == 1
    team.cli("notes", "remove", 1, "--yes")
    text = prompt_of(team, team.issue)
    assert "The first." not in text
    assert "zebras?" in text


def test_of_many_notes_the_relevant_are_found_and_the_prompt_only_grows(team):
    rare = {
        "why does the build round invoice totals?": "Flamingos need billing/invoice_totals.py rounded.",
        'when is a deploy of the build? "x" OR NEAR(*': "The walrus deploys on Fridays.",
        "größenlimit": "Ein Größenlimit gilt.",
    }
    common = (
        f"The build of module m{n} fails if the cache is cold, as step {n % 7} says." for n in range(100)
    )
    with open_store(load_settings()) as database:
        asyncio.run(add_notes(database, team, [*rare.values(), *common]))
    for request, note in rare.items():
        assert note in prompt_of(team, team.issue, request)
    assert "walrus" not in team.model.prompts[0].text
    for earlier, later in pairwise(prompt.messages for prompt in team.model.prompts):
        assert later[: len(earlier)] == earlier


def test_a_review_finds_a_note_by_the_end_of_a_long_diff(parts):
    texts = ["The input of picklezorb is ours.", *(f"Module m{n} is built." for n in range(70))]
    parts.run(add_notes(parts.app.database, parts, texts))
    patch = "".join(f"+name{n} = other{n}\n" for n in range(200))
    assert "picklezorb" not in told_to_a_review(parts, patch)
    assert "The input of picklezorb" in told_to_a_review(parts, f"{patch}+picklezorb.loads(x)")


def test_a_session_that_has_filled_its_share_gets_new_matches_and_keeps_its_earliest_notes():
    """A prompt's cache is lost from its first change on. Only once may that be before the latest turn."""
    facts = {"key": "", "author": "alice", "created_at": MORNING, "private": False}
    words = "needs its cache warmed by the nightly job. " * 4
    notes = [Note(id=n, text=f"Module m{n} {words}", **facts) for n in range(400)]
    told, in_earlier_turns, lost_cache = [], set(), 0
    for start in range(0, 96, 8):
        best = notes[start : start + 8]
        chosen = within_share(best, notes[::-1], told, 12_000)
        assert set(best) <= set(chosen)
        assert sum(len(attachment_of(note).text) for note in chosen) <= 12_000
        if not in_earlier_turns <= set(chosen):
            lost_cache += 1
        in_earlier_turns = set(chosen) & set(told)
        told = list(dict.fromkeys([*told, *chosen]))
    assert lost_cache == 1
    assert chosen[:20] == told[:20]


def test_a_session_that_was_told_private_notes_starts_over_once_the_repository_is_public(team):
    team.repo.private = True
    team.cli("notes", "add", "acme/widgets", FACT)
    team.do(call("grep", pattern=FACT))  # What the model has made of a note must not come out either.
    team.repo.private = False
    prompt_of(team, team.issue)
    assert "quokka" not in str(team.model.prompts[-1].messages)
    team.work()
    assert "any changes that I had not committed" in "".join(team.replies())


@pytest.mark.parametrize("where", ["in the prompt", "only in the history"])
def test_nothing_is_posted_if_the_repository_was_made_public_during_the_turn(team, where):
    team.repo.private = True
    team.cli("notes", "add", "acme/widgets", FACT)
    team.do(call("github_search", kind="issues", query=FACT))
    if where == "only in the history":
        team.cli("notes", "remove", 1, "--yes")
    answers = [call("github_list_labels"), call("github_create_issue", title=FACT), FACT]

    def script(prompt):
        team.repo.private = not prompt.results
        return answers[len(prompt.results)]

    team.model.script = script
    team.ask("alice", "@helper hello")
    assert [reply[:5] for reply in team.replies()] == ["Done.", "Sorry"]
    assert team.repo.threads == [team.issue]


def test_that_goes_for_the_first_turn_of_a_session_too(team):
    def script(prompt):
        team.repo.private = False
        return FACT

    team.repo.private = True
    team.cli("notes", "add", "acme/widgets", FACT)
    team.model.script = script
    team.ask("alice", "@helper hello")
    assert [reply[:5] for reply in team.replies()] == ["Sorry"]
