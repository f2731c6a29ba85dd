"""`serve` and `sweep`: what keeps them from starting, and how they run as real processes."""

import signal
import socket
import threading

import httpx
import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.processes import GHCONV
from tests.support.project import SECRET


@pytest.fixture
def gate(team):
    """The model answers only once this is set."""
    gate, answer = threading.Event(), team.model.script
    team.model.script = lambda prompt: gate.wait(60) and answer(prompt)
    yield gate
    gate.set()


@pytest.mark.parametrize("command", [["serve", "--port", "0"], ["sweep"], ["sweep", "--loop"]], ids=" ".join)
@pytest.mark.parametrize(
    ("settings", "code", "messages"),
    [
        ({"allowed_repos": None}, 2, ["allowed_repos is not set"]),
        ({"handle": None}, 2, ["belongs to helper", 'handle = "helper"', "another name"]),
        ({"token": None}, 4, ["Set GITHUB_TOKEN"]),
        ({"token": "revoked-token"}, 4, ["GITHUB_AUTH", "set a new one"]),
        ({"model": None}, 2, ["No model is set"]),
        ({"model": "llama3", "model_url": None}, 2, ["Cannot use the model llama3", "model_url"]),
        ({"state_dir": "/dev/null/state"}, 2, ["Set another state_dir"]),
        ({"hadle": "x"}, 2, ["Did you mean handle?"]),
    ],
)
def test_wrong_settings_are_named_at_the_start(parts, cli, model, command, settings, code, messages):
    parts.configure(**{"model": "scripted", "model_url": model.url} | settings)
    result = cli(*command)
    assert result.code == code
    assert [message for message in messages if message not in result.err] == []
    assert "revoked-token" not in result.err


def test_a_port_in_use(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = team.cli("serve", "--port", taken.getsockname()[1])
    assert result.code == 2
    assert "Choose another --host or --port" in result.err


@pytest.mark.slow
@pytest.mark.ci
def test_both_transports_at_once_give_one_reply_to_each_request(team):
    team.configure(sweep_interval=0.02, webhook_path="hooks/")
    threads = [team.issue, team.github.open(team.repo, "bob", "Another")]
    with team.start("serve", "--port", "0") as serve:
        url = serve.webhook_url()
        (started,) = serve.logged("listening")
        assert started["login"] == "helper"
        assert started["repos"] == "acme/widgets"
        assert url.endswith("/hooks")
        assert httpx.get(url.replace("/hooks", "/healthz")).status_code == 200
        assert httpx.get(url).status_code == 405
        assert httpx.post(url + "/other").status_code == 404
        for number in range(12):
            team.say("alice", f"@helper {number}", threads[number % 2])
            if number < 8:
                assert set(team.deliver(serve)) <= {202, 204}
        serve.until(lambda: len(serve.logged("done")) == 12, "all replies")
        assert serve.stop() == 0
    for start, thread in enumerate(threads):
        assert team.replies(thread) == [f"Re: {number}" for number in range(start, 12, 2)]
    assert SECRET not in serve.output
    assert team.settings["token"] not in serve.output


def test_turns_are_serial_in_a_thread_and_parallel_across_threads(team, gate):
    team.configure(concurrency=2, sweep_interval=0)
    others = [team.github.open(team.repo, "bob", "Another") for _ in range(2)]
    with team.start("serve", "--port", "0") as serve:
        asked = []
        for number, thread in enumerate([team.issue, team.issue, *others]):
            asked.append(team.say("alice", f"@helper {number}", thread))
            team.deliver(serve)
            serve.until(lambda: asked[-1].reactions, "👀 while the model is busy")
        serve.until(lambda: len(team.model.prompts) >= 2, "two turns")
        assert sorted(prompt.question for prompt in team.model.prompts) == ["@helper 0", "@helper 2"]
        gate.set()
        serve.until(lambda: len(serve.logged("done")) == 4, "all replies")
    assert team.replies() == ["Re: 0", "Re: 1"]


@pytest.mark.parametrize("impatient", [False, True])
@pytest.mark.slow
@pytest.mark.ci
def test_sigterm_lets_a_running_turn_finish_and_a_second_does_not(team, gate, impatient):
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper hello")
        team.deliver(serve)
        serve.until(lambda: team.model.prompts, "the turn")
        serve.process.send_signal(signal.SIGTERM)
        serve.until(lambda: serve.logged("stopping"), "the signal")
        if impatient:
            serve.process.send_signal(signal.SIGTERM)
        else:
            gate.set()
        assert serve.process.wait(20) == 0
    assert len(team.replies()) == (0 if impatient else 1)
    gate.set()
    team.work()
    assert team.replies() == ["Re: hello"]


@pytest.mark.slow
def test_the_time_to_finish_is_bounded(team, gate):
    short = "import ghconv.ops.serve as r, ghconv.cli.main as m; r.GRACE_SECONDS = 0.2; m.main()"
    with team.start("serve", "--port", "0", command=[GHCONV[0], "-c", short]) as serve:
        team.say("alice", "@helper hello")
        team.deliver(serve)
        serve.until(lambda: team.model.prompts, "the turn")
        assert serve.stop() == 0
    assert team.messages()[0]["state"] == "running"


@pytest.mark.slow
def test_a_second_serve_only_stores_until_the_first_is_gone(team):
    team.configure(sweep_interval=0)
    with team.start("serve", "--port", "0") as first:
        first.webhook_url()
        with team.start("serve", "--port", "0") as second:
            team.say("alice", "@helper one")
            assert team.deliver(second) == [202]
            first.until(lambda: first.logged("done"), "the first to answer")
            first.process.kill()
            team.say("alice", "@helper two")
            team.deliver(second)
            second.until(lambda: second.logged("done"), "the second to take over")
    assert team.replies() == ["Re: one", "Re: two"]


@pytest.mark.slow
def test_a_command_waits_for_the_holder_of_the_lock(team, tmp_path):
    team.configure(sweep_interval=0)
    team.cli("sweep")
    with team.start("serve", "--port", "0") as serve:
        serve.webhook_url()
        team.say("alice", "@helper one")
        assert team.cli("sweep").code == 0
        assert team.replies() == ["Re: one"]
        team.say("alice", "@helper two")
        (tmp_path / "saved.json").write_bytes(team.github.take_hooks()[-1].body)
        assert team.cli("replay", tmp_path / "saved.json", "--post", "--json").json["posted"]
        serve.until(lambda: len(serve.logged("done")) == 2, "the holder to have done the work")


@pytest.mark.slow
@pytest.mark.ci
def test_a_loop_answers_and_a_second_loop_exits_at_once(team):
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: "first sweep" in loop.output, "the first sweep")  # It leaves older comments alone.
        second = team.cli("sweep", "--loop")
        assert second.code == 0
        assert second.out == ""
        assert second.err == ""
        team.say("alice", "@helper hello")
        loop.until(team.replies, "the reply")
        assert loop.stop() == 0


@pytest.mark.slow
def test_serve_starts_and_stores_while_github_is_down(team):
    team.configure(allowed_senders=["alice"])
    team.github.interfere("", Response(503), times=float("inf"))
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper hello")
        assert team.deliver(serve) == [202]
        serve.until(lambda: serve.logged("will be tried again"), "a failed try")
        team.github.recover()
        serve.until(team.replies, "the reply")


@pytest.mark.slow
@pytest.mark.ci
def test_metrics_are_on_a_port_of_their_own(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with team.start("serve", "--port", "0", "--metrics-port", str(port)) as refused:
            assert refused.process.wait(60) == 2
            assert "another --metrics-port" in refused.output
    with team.start("serve", "--port", "0", "--metrics-port", str(port)) as serve:
        url = serve.webhook_url()
        team.say("alice", "@helper hello")
        team.github.take_hooks()[0].deliver(url, SECRET)
        (done,) = serve.until(lambda: serve.logged("done"), "the reply")
        page = httpx.get(f"http://127.0.0.1:{port}/metrics").text
        assert httpx.get(url.replace("/webhooks/github", "/metrics")).status_code == 404
    for line in (
        'ghconv_deliveries_total{status="202"} 1.0',
        "ghconv_reply_seconds_count 1.0",
        'ghconv_queue{state="failed"} 0.0',
        'ghconv_jobs{state="waiting"} 0.0',
    ):
        assert line in page
    assert done["thread"] == "acme/widgets#1"
    assert done["message"] == "comment:1001"
