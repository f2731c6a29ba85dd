"""The commands that keep going, as real processes."""

import signal
import threading

import httpx
import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.serving import GHCONV
from tests.support.team import SECRET


def deliver(team, serve):
    return [hook.deliver(serve.webhook_url(), SECRET) for hook in team.github.take_hooks()]


@pytest.fixture
def gate(team):
    """The model answers only once this is set."""
    gate, answer = threading.Event(), team.model.script
    team.model.script = lambda prompt: gate.wait(60) and answer(prompt)
    yield gate
    gate.set()


def test_both_transports_at_once_give_one_reply_to_each_request(team):
    team.configure(sweep_interval=0.02, webhook_path="hooks/")
    threads = [team.issue, team.github.open(team.repo, "bob", "Another")]
    with team.start("serve", "--port", "0") as serve:
        url = serve.webhook_url()
        (started,) = serve.logged("listening")
        assert (started["login"], started["repos"], url.endswith("/hooks")) == (
            "helper",
            "acme/widgets",
            True,
        )
        assert httpx.get(url.replace("/hooks", "/healthz")).status_code == 200
        assert (httpx.get(url).status_code, httpx.post(url + "/other").status_code) == (405, 404)
        for number in range(12):
            team.say("alice", f"@helper {number}", threads[number % 2])
            if number < 8:
                assert set(deliver(team, serve)) <= {202, 204}
        serve.until(lambda: len(serve.logged("done")) == 12, "all replies")
        assert serve.stop() == 0
    for start, thread in enumerate(threads):
        assert team.replies(thread) == [f"Re: {number}" for number in range(start, 12, 2)]
    assert not any(secret in serve.output for secret in (SECRET, team.settings["token"]))


def test_turns_are_serial_in_a_thread_and_parallel_across_threads(team, gate):
    team.configure(concurrency=2, sweep_interval=0)
    others = [team.github.open(team.repo, "bob", "Another") for _ in range(2)]
    with team.start("serve", "--port", "0") as serve:
        asked = []
        for number, thread in enumerate([team.issue, team.issue, *others]):
            asked.append(team.say("alice", f"@helper {number}", thread))
            deliver(team, serve)
            serve.until(lambda: asked[-1].reactions, "👀 while the model is busy")
        serve.until(lambda: len(team.model.prompts) >= 2, "two turns")
        assert sorted(prompt.question for prompt in team.model.prompts) == ["@helper 0", "@helper 2"]
        gate.set()
        serve.until(lambda: len(serve.logged("done")) == 4, "all replies")
    assert team.replies() == ["Re: 0", "Re: 1"]


@pytest.mark.parametrize("impatient", [False, True])
def test_sigterm_lets_a_running_turn_finish_and_a_second_does_not(team, gate, impatient):
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper hello")
        deliver(team, serve)
        serve.until(lambda: team.model.prompts, "the turn")
        serve.process.send_signal(signal.SIGTERM)
        serve.until(lambda: serve.logged("stopping"), "the signal")
        serve.process.send_signal(signal.SIGTERM) if impatient else gate.set()
        assert serve.process.wait(20) == 0
    assert len(team.replies()) == (0 if impatient else 1)
    gate.set()
    team.work()
    assert team.replies() == ["Re: hello"]


def test_the_time_to_finish_is_bounded(team, gate):
    short = "import ghconv.ops.serve as r, ghconv.cli.main as m; r.GRACE_SECONDS = 0.2; m.main()"
    with team.start("serve", "--port", "0", command=[GHCONV[0], "-c", short]) as serve:
        team.say("alice", "@helper hello")
        deliver(team, serve)
        serve.until(lambda: team.model.prompts, "the turn")
        assert serve.stop() == 0
    assert team.messages()[0]["state"] == "running"


def test_a_second_serve_only_stores_until_the_first_is_gone(team):
    team.configure(sweep_interval=0)
    with team.start("serve", "--port", "0") as first:
        first.webhook_url()
        with team.start("serve", "--port", "0") as second:
            team.say("alice", "@helper one")
            assert deliver(team, second) == [202]
            first.until(lambda: first.logged("done"), "the first to answer")
            first.process.kill()
            team.say("alice", "@helper two")
            deliver(team, second)
            second.until(lambda: second.logged("done"), "the second to take over")
    assert team.replies() == ["Re: one", "Re: two"]


def test_a_command_waits_for_the_holder_of_the_lock(team, tmp_path):
    team.configure(sweep_interval=0)
    team.cli("sweep")
    with team.start("serve", "--port", "0") as serve:
        serve.webhook_url()
        team.say("alice", "@helper one")
        assert (team.cli("sweep").code, team.replies()) == (0, ["Re: one"])
        team.say("alice", "@helper two")
        (tmp_path / "saved.json").write_bytes(team.github.take_hooks()[-1].body)
        assert team.cli("replay", tmp_path / "saved.json", "--post", "--json").json["posted"]
        serve.until(lambda: len(serve.logged("done")) == 2, "the holder to have done the work")


def test_a_loop_answers_and_a_second_loop_exits_at_once(team):
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: loop.logged("listening"), "the start")
        second = team.cli("sweep", "--loop")
        assert (second.code, second.out, second.err) == (0, "", "")
        team.say("alice", "@helper hello")
        loop.until(team.replies, "the reply")
        assert loop.stop() == 0


def test_serve_starts_and_stores_while_github_is_down(team):
    team.configure(allowed_senders=["alice"])
    team.github.interfere("", Response(503), times=float("inf"))
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper hello")
        assert deliver(team, serve) == [202]
        serve.until(lambda: serve.logged("will be tried again"), "a failed try")
        team.github.recover()
        serve.until(team.replies, "the reply")
