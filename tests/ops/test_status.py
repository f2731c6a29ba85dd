import pytest

from ghconv.practice.loopback import Response


def test_status_tells_of_work_failures_spend_and_what_waits(team):
    assert "worker\tnot running" in team.cli("status").out
    team.configure(autonomy="ask")
    team.use("github_create_issue", title="New")
    team.model.script = lambda _: ""
    team.ask("alice", "@helper fail")
    for _ in range(2):
        team.cli("sweep")
    with team.start("sweep", "--loop") as loop:
        loop.until(lambda: loop.logged("listening"), "the start")
        found, shown = team.cli("status", "--json").json, team.cli("status").out
    assert found["running"]
    assert found["queue"] == {"failed": 1}
    assert len(found["approvals"]) == 1
    assert found["today"]["calls"] == 4
    assert found["last_sweep"]["swept"] == 1
    assert found["quota"]["limit"] == 5000
    assert "acme/widgets#1 (failed): the model gave an empty answer" in shown


def test_a_request_that_pauses_after_an_error_is_not_running_and_can_be_retried_at_once(team, later):
    answer, team.model.script = team.model.script, lambda _: Response(500)
    team.ask("alice", "@helper hello")
    assert team.cli("status", "--json").json["queue"] == {"waiting": 1}
    assert "acme/widgets#1 (will be tried again)" in team.cli("status").out
    team.model.script = answer
    assert team.cli("sessions", "retry").code == 0
    assert team.replies()[-1] == "Re: hello"


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_refused_change_of_the_settings_is_shown_until_it_is_mended(team):
    def problems():
        return team.cli("status", "--json").json["problems"]

    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: "first sweep" in loop.output, "the start")
        team.configure(guardrails={"github_comit": "deny"})
        (problem,) = loop.until(problems, "the problem")
        assert problem["subject"] == "the settings"
        assert problem["detail"].startswith("The change is refused")
        assert "Did you mean github_commit?" in problem["detail"]
        team.configure(guardrails=None)
        loop.until(lambda: not problems(), "its end")
