import pytest

from ghconv.domain.github_setup import DISCUSSION_EVENTS, EVENTS, TOKEN_PERMISSIONS
from ghconv.practice.model import call
from standins.github.records import HookSetup


@pytest.fixture
def forum(team):
    team.repo.has_discussions = True
    return team


def diagnosis(team, check="discussions of acme/widgets"):
    team.model.script = lambda _: call("report_ready")
    result = team.cli("doctor", "--json")
    assert result.code == 0, result.out
    return next(row for row in result.json if row["check"] == check)


@pytest.mark.parametrize("is_an_app", [False, True], ids=["token", "App"])
def test_it_only_warns_of_a_credential_without_the_permission(forum, is_an_app):
    if is_an_app:
        del forum.become_an_app().permissions["discussions"]
    else:
        forum.repo.private = True
        forum.configure(token=forum.github.add_fine_grained_token("helper", **TOKEN_PERMISSIONS))
    found = diagnosis(forum)
    assert found["result"] == "warning"
    assert "Discussions (read and write)" in found["detail"]


@pytest.mark.parametrize(("events", "result"), [(EVENTS, "warning"), (EVENTS + DISCUSSION_EVENTS, "ok")])
def test_it_only_warns_of_a_hook_without_the_events(forum, events, result):
    forum.repo.permissions["helper"] = "admin"
    forum.repo.hooks.append(HookSetup("https://bot.example.test/webhooks/github", list(events)))
    assert diagnosis(forum)["result"] == result


def test_it_warns_of_a_rule_that_nothing_can_set_off(forum):
    rule = {"name": "help", "event": "discussion_opened", "do": "Answer it.", "categories": ["Q&A", "Help"]}
    forum.configure(on=[rule])
    assert "no discussion category Help." in diagnosis(forum, "rule help")["detail"]
    forum.repo.has_discussions = False
    assert "switched off in acme/widgets" in diagnosis(forum, "rule help")["detail"]
