import pytest

from ghconv.practice.loopback import Response

ALWAYS = float("inf")


def role_and_verdict(team, login):
    team.ask(login, "@helper hello")
    message = next(m for m in reversed(team.messages()) if m["author"] == login)
    return message["role"], message["verdict"]


@pytest.mark.parametrize(
    ("permission", "private", "role", "verdict"),
    [
        ("admin", False, "admin", "answer"),
        ("maintain", False, "admin", "answer"),
        ("write", False, "member", "answer"),
        ("triage", False, "viewer", "refuse"),
        ("read", True, "viewer", "refuse"),
        ("read", False, "stranger", "refuse"),
        ("none", True, "stranger", "refuse"),
    ],
)
def test_by_default_the_repositorys_permissions_decide(team, permission, private, role, verdict):
    team.repo.private, team.repo.permissions["pat"] = private, permission
    assert role_and_verdict(team, "pat") == (role, verdict)


@pytest.mark.parametrize(
    ("settings", "login", "role"),
    [
        ({"admins": ["github:user:Mallory"]}, "mallory", "admin"),
        ({"admins": ["mallory"]}, "bob", "member"),
        ({"members": [{"name": "M", "github": "MALLORY", "role": "member"}]}, "mallory", "member"),
        ({"members": [{"name": "B", "github": "boss", "role": "guest"}]}, "boss", "viewer"),
        ({"allowed_senders": ["Mallory"]}, "mallory", "member"),
        ({"allowed_senders": ["mallory"]}, "boss", "stranger"),
        ({"allowed_orgs": ["acme"]}, "alice", "member"),
        ({"allowed_orgs": ["acme"]}, "bob", "stranger"),
        ({"allowed_orgs": ["acme"], "allowed_senders": ["mallory"]}, "alice", "member"),
        ({"allowed_orgs": ["acme"], "allowed_senders": ["mallory"]}, "mallory", "member"),
        ({"allowed_orgs": ["closed", "acme"]}, "alice", "member"),
        ({"allowed_senders": ["*"]}, "mallory", "visitor"),
        ({"allowed_senders": ["*"]}, "boss", "admin"),
        ({"allowed_senders": ["*", "alice"]}, "boss", "visitor"),
        ({"repo": {"acme/*": {"allowed_senders": ["mallory"]}}}, "mallory", "member"),
        (
            {"allowed_repos": ["acme/*", "other/*"], "repo": {"other/*": {"allowed_senders": ["mallory"]}}},
            "mallory",
            "stranger",
        ),
    ],
)
def test_the_settings_give_roles(team, settings, login, role):
    team.github.orgs["closed"] = set()
    team.configure(**settings)
    assert role_and_verdict(team, login) == (role, "refuse" if role in ("viewer", "stranger") else "answer")


def test_with_only_senders_listed_nothing_is_looked_up(team):
    team.configure(allowed_senders=["alice"])
    team.ask("mallory", "@helper hello")
    assert team.requests("/orgs/") + team.requests("/collaborators/") == []


def test_a_freed_login_does_not_pass_its_role_on(team):
    team.configure(admins=["dana"])
    assert role_and_verdict(team, "dana") == ("admin", "answer")
    dana = team.github.users["dana-renamed"] = team.github.users.pop("dana")
    dana.login = "dana-renamed"
    assert role_and_verdict(team, "dana") == ("stranger", "refuse")
    assert role_and_verdict(team, "dana-renamed") == ("admin", "answer")


def test_a_login_that_was_taken_off_the_list_can_be_tied_anew(team):
    team.configure(admins=["dana"])
    team.ask("dana", "@helper hello")
    del team.github.users["dana"]
    team.configure(admins=[])
    team.cli("sweep")
    team.configure(admins=["dana"])
    assert role_and_verdict(team, "dana") == ("admin", "answer")


def test_bots_are_dropped_before_any_lookup(team):
    team.configure(allowed_senders=["*", "ci[bot]"])
    for login in ("ci[bot]", "helper[bot]"):
        team.ask(login, "@helper hello")
    assert team.verdicts() == ["ignore", "ignore"]
    assert team.requests() == []


def test_our_own_reply_starts_nothing(team):
    team.model.script = lambda _: "Ask @helper again"
    team.ask("alice", "@helper hello")
    team.ask("helper", "@helper typed by hand on the bot's account")
    assert team.verdicts() == ["answer", "ignore", "ignore"]
    assert len(team.model.prompts) == 1


def test_on_a_persons_account_only_what_carries_our_marker_is_ours(team):
    team.configure(token=team.github.add_token("alice"))
    team.model.script = lambda _: "Ask @helper again"
    team.ask("alice", "@helper hello")
    reply = team.issue.comments[-1]
    team.hear()
    assert team.verdicts() == ["answer", "ignore"]
    team.ask("alice", "\n".join(f"> {line}" for line in reply.body.splitlines()) + "\n\n@helper why?")
    team.ask("bob", reply.body)
    assert len(team.model.prompts) == 3


def test_each_role_gets_its_own_refusal_once_per_thread(team):
    other = team.github.open(team.repo, "alice", "Another")
    asked = [team.ask(login, "@helper let me in") for login in ("mallory", "vera", "mallory", "vera")]
    team.ask("mallory", "@helper here then", other)
    stranger, viewer = team.replies()
    assert ("get access" in stranger, "cannot start work" in viewer) == (True, True)
    assert team.replies(other) == [stranger]
    assert (team.model.prompts, [comment.reactions for comment in asked]) == ([], [set()] * 4)
    assert "already told" in team.messages()[-1]["reason"]


def test_a_refusal_goes_to_the_lane_asked(team):
    pull = team.github.open(team.repo, "bob", "A change", pull=True)
    asked = team.github.review_comment(team.github.review(pull, "mallory"), "@helper hi", "a.py", 1, "@@")
    team.hear()
    assert (pull.review_comments[-1].reply_to, pull.comments) == (asked, [])


def test_at_most_20_refusals_go_out_an_hour(team, later):
    for number in range(22):
        team.say(f"stranger-{number}", "@helper hi", team.github.open(team.repo, "alice", "Another"))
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
    from ghconv.text.marker import marked

    asked = team.say("alice", "@helper hello")
    team.ask("mallory", marked("Already answered.", f"reply:comment:{asked.id}"))
    assert team.replies() == ["Re: hello"]


def test_a_definite_role_is_cached_for_30_minutes(team, later):
    team.ask("bob", "@helper one")
    del team.repo.permissions["bob"]
    later(minutes=29)
    assert role_and_verdict(team, "bob") == ("member", "answer")
    later(minutes=2)
    assert role_and_verdict(team, "bob") == ("stranger", "refuse")


@pytest.mark.parametrize("status", [500, 403, 401])
def test_a_failed_lookup_waits_and_holds_up_nobody_else(team, later, status):
    team.github.interfere("collaborators/bob", Response(status))
    asked = team.ask("bob", "@helper one")
    team.ask("alice", "@helper two")
    later(seconds=50)
    team.work()
    assert (team.verdicts()[0], asked.reactions, team.replies()) == ("wait", set(), ["Re: two"])
    assert len(team.requests("collaborators/bob")) == 1
    later(seconds=20)
    team.work()
    assert team.replies() == ["Re: two", "Re: one"]


def test_a_token_that_cannot_see_does_not_make_members_strangers(team):
    team.repo.private = True
    del team.repo.permissions["helper"]
    assert role_and_verdict(team, "alice") == (None, "wait")


def test_a_token_outside_the_organisation_does_not_make_members_strangers(team):
    team.configure(allowed_orgs=["acme"])
    team.github.orgs["acme"].remove("helper")
    assert role_and_verdict(team, "alice") == (None, "wait")
    assert "Add its account to the organisation" in team.messages()[0]["reason"]


def test_waiting_fails_visibly_after_a_day_and_can_be_retried(team, later):
    team.github.interfere("collaborators", Response(500), times=ALWAYS)
    team.ask("bob", "@helper hello")
    later(hours=25)
    team.work()
    assert team.cli("sessions", "--json").json[0]["status"] == "failed"
    team.github.recover()
    later(minutes=2)
    assert team.cli("sessions", "retry", "acme/widgets#1").code == 0
    assert team.replies() == ["Re: hello"]
