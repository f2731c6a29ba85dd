"""The operator's commands know jobs: they list, show, stop, explain, rehearse, retry and restore them."""

import threading

import pytest

from ghconv.features.jobs import handler
from ghconv.practice.loopback import Response
from tests.support.jobs import JobTeam, build, commit
from tests.support.team import modules_loaded_by

ISSUE, PULL = "acme/widgets#1", "acme/widgets#2"
BY_LABEL = {"event": "label_added", "label": "bot", "do": "/finish", "name": "jobs"}


@pytest.fixture
def team(github, model, tmp_path, capfd, later):
    team = JobTeam(github, model, tmp_path, capfd)
    team.configure(model_price={"input": 1, "output": 2})
    return team


def mend_once(team):
    """Takes a job through its build and one round, to the checks of its second commit."""
    order = team.finish()
    team.will(*commit({"fix.py": "two\n"}, "Return two"), then="I return two now.")
    team.ci("failure", log="AssertionError")
    return order


def rows(team, *options):
    return team.cli("jobs", "list", "--json", *options).json


def work_until_it_stops(team, later):
    for _ in range(20):
        later(hours=1)
        team.work()
        if rows(team)[0]["state"] == "stopped":
            return
    raise AssertionError("the job has not stopped")


def fail_a_round(team, later):
    team.finish()
    team.model.script = lambda prompt: Response(400, {"error": {"message": "No."}})
    team.ci("failure", log="AssertionError")
    work_until_it_stops(team, later)


def fail_a_look(team, monkeypatch, later):
    async def broken(*_):
        raise RuntimeError("a fault")

    team.finish()
    with monkeypatch.context() as patch:
        patch.setattr(handler, "inspect", broken)
        work_until_it_stops(team, later)


@pytest.mark.postgres
def test_the_list_has_the_figures_of_the_whole_job(team):
    mend_once(team)
    team.will(then="It returns two.")
    team.ask("bob", "@helper what does it return?", team.pull)

    (row,) = rows(team)

    assert (row["thread"], row["pull_request"]) == (ISSUE, PULL)
    assert row["state"] == "waiting"
    assert row["reason"] == f"the checks of {team.pull.head_sha[:7]}"
    assert row["rounds"] == 1
    assert row["usd"] == pytest.approx(team.cli("usage", "--by", "person", "--json").json[0]["usd"])
    assert row["usd"] > 0
    assert {name: team.cli("jobs", "show", PULL, "--json").json[name] for name in row} == pytest.approx(row)


@pytest.mark.postgres
def test_stopped_jobs_come_last_and_a_state_can_be_chosen(team, later):
    team.finish()
    other = team.github.open(team.repo, "alice", "Another")
    team.finish(thread=other, words="Plan first")
    later(minutes=1)
    team.cli("jobs", "stop", "acme/widgets#3")

    assert [row["state"] for row in rows(team)] == ["waiting", "stopped"]
    assert [row["pull_request"] for row in rows(team, "--state", "stopped")] == [None]
    assert "raise --limit" in team.cli("jobs", "--limit", 1).err
    assert "1 waiting, 1 stopped" in team.cli("status").out
    assert "idle, job waiting" in team.cli("sessions").out


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["jobs"], 0, "No jobs yet"),
        (["jobs", "list", "--state", "done"], 2, "Choose from: working, waiting, ready, stopped"),
        (["jobs", "show", ISSUE], 1, "There is no job in acme/widgets#1"),
        (["jobs", "stop", ISSUE], 1, "There is no job in acme/widgets#1"),
    ],
)
def test_with_no_job(team, arguments, code, said):
    result = team.cli(*arguments)
    assert result.code == code
    assert said in result.err


def test_show_has_the_plan_the_rounds_and_the_limits_and_needs_only_the_store(team):
    mend_once(team)
    team.configure(token=None, model=None, model_url=None)

    shown = team.cli("jobs", "show", ISSUE).out

    assert "I will mend step three." in shown
    assert "Round 1  for the failure of `test`" in shown
    assert "pushed: Return two" in shown
    assert "1 of 5 rounds" in shown
    assert shown == team.cli("jobs", "show", PULL).out


def test_show_names_the_approvals_and_a_title_cannot_drive_the_terminal(team):
    team.finish(thread=team.github.open(team.repo, "mallory", "\x1b[2J[bold]Bug"))

    shown = team.cli("jobs", "show", "acme/widgets#2").out

    assert "is waiting for a member's approval" in shown
    assert team.approvals()[0]["id"] in shown
    assert "\\x1b[2J[bold]Bug" in shown
    assert team.approvals()[0]["id"] in team.cli("why", "acme/widgets#2", "--json").json["advice"]


@pytest.mark.postgres
def test_stop_tells_the_thread_once_and_no_round_follows(team):
    team.finish()

    assert team.cli("jobs", "stop", PULL, "--json").json["state"] == "stopped"
    assert team.replies()[-1].startswith("@alice The job has stopped, since the operator has stopped it.")
    assert "has stopped" in team.status_comment()
    assert "Nothing was changed" in team.cli("jobs", "stop", ISSUE).err

    calls = len(team.model.prompts)
    team.ci("failure")

    assert len(team.model.prompts) == calls
    assert len(team.replies()) == 2


def test_a_stop_with_no_credential_holds_and_is_told_later(team):
    team.finish()
    token = team.settings["token"]
    team.configure(token=None)

    result = team.cli("jobs", "stop", ISSUE)

    assert result.code == 0
    assert "A later sweep or serve will tell its thread" in result.err

    team.configure(token=token)
    team.work()

    assert "the operator has stopped it" in team.replies()[-1]


@pytest.mark.slow
@pytest.mark.machine_clock
def test_stop_ends_a_round_that_another_process_runs(team):
    is_called, may_answer = threading.Event(), threading.Event()
    team.will(*build())
    building = team.model.script

    def held(prompt):
        is_called.set()
        may_answer.wait(60)
        return building(prompt)

    team.model.script = held
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper /finish")
        team.deliver(serve)
        assert is_called.wait(60)

        assert team.cli("jobs", "stop", ISSUE).code == 0
        assert "the operator has stopped it" in team.replies()[-1]

        may_answer.set()
        team.model.script = lambda prompt: "Hello."
        team.say("alice", "@helper hello")
        team.deliver(serve)
        serve.until(lambda: team.replies()[-1].startswith("Hello."), "the next turn's reply")

    assert team.commits() == []


def test_status_does_not_load_the_features_for_the_sake_of_jobs(team):
    team.finish()
    assert "ghconv.features.jobs.job" not in modules_loaded_by("status")


@pytest.mark.postgres
def test_a_session_shows_its_jobs_rounds_with_their_tool_calls(team):
    mend_once(team)

    shown = team.cli("sessions", "show", ISSUE).out

    assert "Build, for what alice asked for" in shown
    assert "Round 1, for the failure of `test`" in shown
    assert 'github_commit({"message": "Return two"' in shown
    assert "I return two now." in shown
    assert team.cli("sessions", "show", ISSUE, "--json").json["answered"] == 1


def test_why_leads_from_an_order_and_from_a_review_to_the_job(team):
    order = team.finish()
    remark = team.github.review_comment(team.github.review(team.pull, "bob"), "Rename it.", "fix.py", 1, "@@")
    team.will(then="It is fine.")
    team.settle()
    page = team.link(order).partition("/issues/")[0]

    of_the_order = team.cli("why", team.link(order)).out
    of_the_remark = team.cli("why", f"{page}/pull/2#discussion_r{remark.id}").out

    assert "It started the job." in of_the_order
    assert "The job  is waiting for the checks" in of_the_order
    assert "it goes to the thread's job" in of_the_remark
    assert "It went to the job" in of_the_remark

    team.cli("jobs", "stop", ISSUE)

    assert "/finish takes the job up again" in team.cli("why", team.link(order)).out

    team.finish()

    assert "a later /finish has taken its place" in team.cli("why", team.link(order)).out


def test_a_rules_job_and_a_quiet_rule_are_explained_and_its_spend_is_listed(team, later):
    team.configure(on=[BY_LABEL, {"event": "ci_failed", "do": "Explain it."}])
    team.cli("sweep")
    later(seconds=2)
    team.will(*build())
    team.github.label(team.issue, "alice", "bot")
    team.settle()
    team.will(*commit({"fix.py": "two\n"}))
    team.ci("failure", log="FAILED")
    page = team.link(team.issue.comments[0]).partition("#")[0]

    of_the_label, of_the_pull = team.cli("why", f"{page}#event-1").out, team.cli("why", PULL).out

    assert "a job has begun for alice" in of_the_label
    assert "The job  is waiting for the checks" in of_the_label
    assert "a job is at work here" in of_the_pull
    assert "ghconv jobs show acme/widgets#1" in of_the_pull
    assert team.cli("rules", "--json").json[0]["usd"] == pytest.approx(rows(team)[0]["usd"])


@pytest.mark.parametrize("options", [[], ["--no-model"]])
def test_trying_a_rule_starts_no_job_and_calls_no_model(team, options):
    team.configure(on=[BY_LABEL])

    assert "It would start a job" in team.cli("rules", "try", ISSUE, "--rule", "jobs", *options).out
    assert rows(team) == []
    assert team.model.prompts == []
    assert team.writes() == []


@pytest.mark.parametrize("was_obeyed", [False, True])
def test_a_replay_starts_no_job_and_calls_no_model(team, was_obeyed):
    team.say("alice", "@helper /finish")
    hook = team.github.take_hooks()[-1]
    (saved := team.folder / "saved.json").write_bytes(hook.body)
    if was_obeyed:
        team.will(*build())
        team.hear([hook])
        team.cli("jobs", "stop", ISSUE)
    before = rows(team), len(team.model.prompts), len(team.writes())

    assert "It would start a job" in team.cli("replay", saved).err
    assert (rows(team), len(team.model.prompts), len(team.writes())) == before


def test_a_replay_says_that_it_leaves_a_job_out(team):
    team.finish()
    team.say("alice", "@helper and the docs?")
    (saved := team.folder / "saved.json").write_bytes(team.github.take_hooks()[-1].body)

    assert "leaves out this thread's job" in team.cli("replay", saved, "--no-model").err


def test_a_chat_says_where_a_job_starts(team):
    assert "A chat starts no job" in team.cli("chat", ISSUE, "-m", "/finish it").out
    assert team.model.prompts == []


@pytest.mark.parametrize(("enabled", "said"), [(True, "label_added in every"), (False, "jobs are off")])
def test_doctor_checks_a_rule_that_finishes(team, enabled, said):
    team.repo.labels = ["bot"]
    team.configure(on=[BY_LABEL], jobs={"enabled": enabled})

    assert said in team.cli("doctor").out


@pytest.mark.postgres
def test_a_job_that_a_round_has_stopped_is_reported_and_left_to_a_member(team, later):
    fail_a_round(team, later)
    calls = len(team.model.prompts)

    assert f"{ISSUE} has stopped, since its last turn has failed" in team.cli("status").out
    assert "A member's /finish takes it up again" in team.cli("sessions", "retry").err
    assert len(team.model.prompts) == calls
    assert team.cli("status", "--json").json["queue"] == {}

    team.finish(*commit({"fix.py": "two\n"}, "Return two"))

    assert team.commits()[-1] == "Return two"


def test_a_job_whose_look_has_failed_goes_on_after_a_retry(team, monkeypatch, later):
    fail_a_look(team, monkeypatch, later)

    assert "it could not look at its pull request" in team.cli("status").out
    assert "sessions retry" in team.cli("why", ISSUE, "--json").json["advice"]

    team.cli("sessions", "retry")
    team.ci("success")

    assert not team.pull.draft


def test_no_retry_brings_back_a_job_that_the_operator_has_stopped(team, monkeypatch, later):
    fail_a_look(team, monkeypatch, later)
    team.cli("jobs", "stop", ISSUE)
    team.cli("sessions", "retry")

    assert rows(team)[0]["reason"] == "the operator has stopped it"


def restore_after(team, act):
    team.finish()
    team.cli("backup", backup := team.folder / "backup.db")
    act()
    assert "could not" not in team.cli("restore", backup, "--yes").err.lower()
    team.work()


def test_a_job_that_has_only_waited_goes_on_after_a_restore(team):
    restore_after(team, lambda: team.github.add_check(team.pull, "test", "success"))

    assert not team.pull.draft


def test_a_stop_outlives_a_restore(team):
    restore_after(team, lambda: team.cli("jobs", "stop", ISSUE))

    assert rows(team)[0]["state"] == "stopped"
    assert sum(reply.startswith("@alice The job has stopped") for reply in team.replies()) == 1


def test_a_job_whose_rounds_a_restore_loses_stops_and_can_be_taken_up(team):
    def mend():
        team.will(*commit({"fix.py": "two\n"}, "Return two"))
        team.ci("failure", log="AssertionError")

    restore_after(team, mend)

    assert "restored from a backup that lacks its latest work" in team.replies()[-1]
    assert "It took 1 round" in team.replies()[-1]

    team.finish()
    team.ci("success")

    assert team.commits() == ["Mend step three", "Return two"]
    assert not team.pull.draft
