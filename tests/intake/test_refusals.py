"""Someone who may not ask is told so once, and their words reach no session."""

import pytest

from ghconv.text.marker import marked


def test_bots_are_dropped_before_any_lookup(team):
    team.configure(allowed_senders=["*", "ci[bot]"])
    team.say("ci[bot]", "@helper hello")
    team.ask("helper[bot]", "@helper hello")
    assert team.verdicts() == ["ignore", "ignore"]
    assert team.requests() == []


def test_each_role_gets_its_own_refusal_once_per_thread(team):
    other = team.github.open(team.repo, "alice", "Another")
    asked = [team.say(login, "@helper let me in") for login in ("mallory", "vera")]
    team.hear()
    asked += [team.say(login, "@helper let me in") for login in ("mallory", "vera")]
    team.ask("mallory", "@helper here then", other)
    stranger, viewer = team.replies()
    assert "get access" in stranger
    assert "cannot start work" in viewer
    assert team.replies(other) == [stranger]
    assert team.model.prompts == []
    assert [comment.reactions for comment in asked] == [set()] * 4
    assert "already told" in team.messages()[-1]["reason"]


def test_a_refusal_goes_to_the_lane_asked(team):
    pull = team.github.open(team.repo, "bob", "A change", pull=True)
    asked = team.github.review_comment(team.github.review(pull, "mallory"), "@helper hi", "a.py", 1, "@@")
    team.hear()
    assert pull.review_comments[-1].reply_to == asked
    assert pull.comments == []


@pytest.mark.postgres
def test_at_most_20_refusals_go_out_an_hour(team, later):
    for number in range(22):
        team.say(f"stranger-{number}", "@helper hi")
    team.hear()
    assert len(team.writes()) == 20
    later(minutes=61)
    team.ask("stranger-21", "@helper hi")
    assert len(team.writes()) == 21


@pytest.mark.parametrize(
    ("settings", "text"), [({"refusals": "silent"}, "@helper hi"), ({}, "just chatting")]
)
def test_a_stranger_who_is_not_told_causes_no_write(team, settings, text):
    team.configure(**settings)
    team.ask("mallory", text)
    assert team.writes() == []
    assert team.cli("sessions", "--json").json == []


def test_a_strangers_words_never_enter_a_session(team):
    team.ask("mallory", "@helper poison")
    team.ask("alice", "@helper hello")
    assert "poison" not in team.model.prompts[0].text + str(team.messages())
    assert "mallory" not in team.model.prompts[0].text


def test_a_copied_marker_does_not_pass_for_our_reply(team):
    asked = team.say("alice", "@helper hello")
    team.ask("mallory", marked("Already answered.", f"reply:comment:{asked.id}"))
    assert team.replies() == ["Re: hello"]
