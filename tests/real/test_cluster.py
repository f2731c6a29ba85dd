"""Two workers, on real PostgreSQL and Temporal."""

import base64
import json
import os
import re
import signal
import subprocess
import threading
import time
from contextlib import ExitStack

import pytest

from bench.rig import wait_for
from ghconv.practice.model import call
from standins.model import together
from tests.real.programs import INSTALLED
from tests.support.jobs import build, commit
from tests.support.long_commands import ask_beside_long_commands
from tests.support.project import SECRET
from tests.support.registry import Registry
from tests.workspace.processes import running, sleeper

pytestmark = pytest.mark.real


@pytest.fixture
def machine(team, postgres, temporal):
    """Starts a worker with a state folder of its own."""
    team.configure(
        database_url=postgres.new_database(),
        temporal_address=temporal.address,
        sweep_interval=0,
        resend_after=2,
    )

    def start(name, *, wait=True):
        os.environ["GHCONV_STATE_DIR"] = str(team.folder / name)
        child = stack.enter_context(team.start("serve", "--port", "0"))
        del os.environ["GHCONV_STATE_DIR"]
        child.until(lambda: child.logged("working for Temporal" if wait else "listening"), "the worker")
        return child

    with ExitStack() as stack:
        yield start


def deliver(team, *workers):
    return [
        hook.deliver(worker.webhook_url(), SECRET) for hook in team.github.take_hooks() for worker in workers
    ]


def test_with_every_delivery_sent_to_both_each_request_is_answered_once_and_in_order(team, machine, temporal):
    both, threads = (
        (machine("one"), machine("two")),
        [team.issue, team.github.open(team.repo, "bob", "Another")],
    )
    for number in range(12):
        team.say("alice", f"@helper xylophone\0{number}", threads[number % 2])
        assert set(deliver(team, *both)[1::2]) == {204}
    wait_for(lambda: sum(len(team.replies(thread)) for thread in threads) >= 12, "the replies", 60)
    for start, thread in enumerate(threads):
        assert team.replies(thread) == [f"Re: xylophone\ufffd{number}" for number in range(start, 12, 2)]
    found = json.loads(temporal.cli("workflow", "list", "--limit", "8", "-o", "json"))
    histories = "".join(
        temporal.cli("workflow", "show", "-w", each["execution"]["workflowId"], "-o", "json")
        for each in found
    )
    carried = {base64.b64decode(data).decode() for data in re.findall(r'"data": "(.*?)"', histories)}
    assert "false" in carried
    assert all(
        re.fullmatch(r'\d+|true|false|null|"(decide|answer|write|run|wake)"', value) for value in carried
    ), carried
    assert "a-password" not in both[0].output


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_other_worker_finishes_a_turn_and_nothing_is_posted_twice(team, machine, how):
    release = threading.Event()

    def script(prompt):
        release.wait(90)
        return "Done." if prompt.results else call("github_create_issue", title="New")

    team.model.script = script
    first = machine("one")
    team.say("alice", "@helper go")
    deliver(team, first)
    wait_for(lambda: team.model.prompts, "the turn", 60)
    machine("two")
    first.process.send_signal(how)
    release.set()
    wait_for(team.replies, "the takeover", 90)
    if how == signal.SIGSTOP:
        first.process.send_signal(signal.SIGCONT)
        assert first.stop() == 0  # It finishes what it had begun.
    assert team.replies() == ["Done."]
    assert len(team.repo.threads) == 2


def test_a_turn_that_waits_for_the_sandbox_leaves_its_place_to_a_plain_question(sandboxed, machine):
    sandboxed.configure(concurrency=2)
    busy = ask_beside_long_commands(sandboxed, machine("one"), 3)
    assert not any("Hi." in sandboxed.replies(thread) for thread in busy)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_other_worker_runs_an_online_command_again_and_the_turn_goes_on_once(sandboxed, machine, how):
    team, sleep = sandboxed, sleeper()

    def script(prompt):
        if prompt.results:
            return prompt.results[0]
        if prompt.question.startswith("Your run_online"):
            return call("run", command="cat lock")
        return call("run_online", command=f"echo once >> lock; curl -fs {index.origin}/go || {sleep}")

    with Registry() as index:
        team.sandbox(hosts=[index.host])
        team.model.script = script
        first = machine("one")
        team.say("alice", "@helper upgrade it")
        deliver(team, first)
        wait_for(team.replies, "the approval", 60)
        team.say("bob", "@helper /approve")
        deliver(team, first)
        wait_for(lambda: running(sleep), "the command", 60)
        machine("two")
        first.process.send_signal(how)
        index.files["/go"] = b""
        wait_for(lambda: len(team.replies()) == 3, "the takeover", 90)
    if how == signal.SIGSTOP:
        first.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not running(sleep), "the end of the first command", 30)
    assert team.model.prompts[-1].results[0].split("\n")[1:3] == ["once", "[Exit status 0.]"]
    assert len(team.replies()) == 3


def test_a_job_goes_from_worker_to_worker_until_it_is_ready(team, machine):
    """Each step is on a new machine, which has none of the earlier ones' files."""

    def step(name, *calls, until):
        team.model.script = lambda prompt: "Done." if prompt.results else together(*calls)
        worker = machine(name)

        def has_come():
            deliver(team, worker)
            return any(until() in reply for reply in team.replies())

        worker.until(has_come, f"the step on {name}", 90)
        assert worker.stop() == 0

    def ci(conclusion):
        team.github.finish_workflow(team.repo, team.github.add_check(pull, "test", conclusion))

    def subjects():
        return [each.message.partition("\n")[0] for each in team.repo.git.history(pull.head)]

    def awaits_checks_after(subject):
        return f"checks of {pull.head_sha[:7]}" if subjects()[0] == subject else "what has yet to be pushed"

    team.say("alice", "@helper /finish")
    step("one", *build(), until=lambda: "waiting for the checks")
    _, pull = team.repo.threads
    ci("failure")
    step("two", *commit({"fix.py": "two\n"}, "Return two"), until=lambda: awaits_checks_after("Return two"))
    team.github.push_to(team.repo, "main", {"fix.py": "theirs\n"})
    merge = call("git_merge", ref="main"), call("delete_file", path="fix.py")
    step("three", *merge, *commit({"fix.py": "both\n"}, "Merge"), until=lambda: awaits_checks_after("Merge"))
    assert pull.draft
    ci("success")
    step("four", until=lambda: "is ready for review")

    _, last_word = team.replies()
    assert "2 rounds after the first change" in last_word
    assert sorted(subjects()) == ["Begin", "Change", "Mend step three", "Merge", "Return two"]
    assert not pull.draft


def held_turn(team):
    """The model answers only once the returned event is set."""
    release = threading.Event()

    def script(prompt):
        release.wait(90)
        return f"Re: {prompt.question.split()[-1]}"

    team.model.script = script
    return release


def test_a_worker_that_wakes_does_not_take_back_what_was_taken_over(team, machine):
    release, first = held_turn(team), machine("one")
    team.say("alice", "@helper one")
    deliver(team, first)
    wait_for(lambda: team.model.prompts, "the turn", 60)
    first.process.send_signal(signal.SIGSTOP)
    machine("two")
    wait_for(lambda: len(team.model.prompts) == 2, "the takeover", 90)
    first.process.send_signal(signal.SIGCONT)
    time.sleep(4)
    release.set()
    wait_for(team.replies, "the reply", 60)
    assert team.replies() == ["Re: one"]
    assert len(team.model.prompts) == 2


def test_a_worker_that_is_stopped_finishes_its_turn_and_leaves_the_next_to_another(team, machine):
    release, first = held_turn(team), machine("one")
    team.say("alice", "@helper one")
    team.say("alice", "@helper two")
    deliver(team, first)
    wait_for(lambda: team.model.prompts, "the turn", 60)
    second = machine("two")
    first.process.terminate()
    first.until(lambda: first.logged("stopping"), "the signal")
    time.sleep(1)
    release.set()
    assert first.process.wait(30) == 0
    second.until(lambda: second.logged("done"), "the second reply")
    assert team.replies() == ["Re: one", "Re: two"]
    assert len(team.model.prompts) == 2
    assert len(first.logged("done")) == 1


def test_a_pause_holds_back_what_temporal_already_has(team, machine):
    team.configure(concurrency=1)
    release, worker = held_turn(team), machine("one")
    other = team.github.open(team.repo, "bob", "Another")
    team.say("alice", "@helper one")
    team.say("alice", "@helper two", other)
    deliver(team, worker)
    wait_for(lambda: team.model.prompts and len(worker.logged("decided")) == 2, "the turn", 60)
    time.sleep(1)
    team.cli("pause")
    release.set()
    worker.until(lambda: worker.logged("done"), "the turn that had begun")
    time.sleep(2)
    assert len(team.model.prompts) == 1
    team.cli("resume")
    wait_for(lambda: team.replies() and team.replies(other), "the other reply", 60)


def test_a_command_leaves_the_work_to_a_running_worker_and_is_not_counted_as_one(team, machine):
    team.ask("alice", "@helper one")
    assert team.replies() == ["Re: one"]
    assert team.cli("status", "--json").json["workers"] == 0
    worker = machine("one")
    wait_for(lambda: team.cli("status", "--json").json["workers"] == 1, "its first poll", 30)
    for number in range(4):
        team.ask("alice", f"@helper {number}")
    worker.until(lambda: len(worker.logged("done")) == 4, "all four", 10)
    assert worker.stop() == 0
    team.ask("alice", "@helper last")
    assert team.replies()[-1] == "Re: last"


def test_one_who_was_let_in_since_is_looked_up_again_by_the_worker(team, machine):
    worker = machine("one")
    team.say("mallory", "@helper why?")
    (hook,) = team.github.take_hooks()
    hook.deliver(worker.webhook_url(), SECRET)
    worker.until(lambda: worker.logged("done"), "the refusal")
    team.repo.permissions["mallory"] = "write"
    assert team.cli("replay", hook.id, "--post", "--json").json["reply"] == "Re: why?"


def test_the_sweep_goes_on_after_its_schedule_is_lost(team, machine, temporal):
    team.configure(sweep_interval=1)
    worker = machine("one")
    worker.until(lambda: "first sweep" in worker.output, "the Schedule")
    name = worker.logged("working for Temporal")[0]["queues"].replace("*", "sweep")
    assert "deleted" in temporal.cli("schedule", "delete", "--schedule-id", name).lower()
    time.sleep(3)
    team.say("alice", "@helper hello")
    wait_for(team.replies, "a sweep", 90)


def test_both_services_can_be_restarted(team, machine, postgres, temporal):
    team.configure(sweep_interval=1)
    first = machine("one")
    first.until(lambda: "first sweep" in first.output, "the Schedule")
    temporal.stop()
    second = machine("two", wait=False)
    asked = team.link(team.say("alice", "@helper one"))
    assert deliver(team, second) == [202]
    second.process.kill()  # Stored, and Temporal was never told.
    for said in (team.cli("status").out, team.cli("why", asked).out):
        assert "Cannot use Temporal" in said
        assert "Start `ghconv serve`" not in said
    assert "What you asked for is stored" in team.cli("sweep").err
    temporal.start()
    wait_for(team.replies, "the reply", 120)
    first.until(lambda: first.logged("done"), "its record")
    team.github.take_hooks()
    postgres.stop()
    team.say("alice", "@helper two")
    assert deliver(team, first) == [503]
    postgres.start()
    wait_for(lambda: len(team.replies()) > 1, "the sweep", 120)
    assert team.replies() == ["Re: one", "Re: two"]
    assert [line for line in first.output.splitlines() if not line.startswith("{")] == []


def test_a_store_is_copied_whole_and_commands_work_with_no_worker(team, postgres, temporal):
    team.configure(autonomy="ask")
    team.cli("sweep")
    team.use("github_create_issue", title="New")
    before, url = team.messages(), postgres.new_database()
    assert team.cli("store", "copy", url, "--json").json["messages"] == 1
    assert team.cli("store", "copy", url).code == 2
    team.configure(
        database_url=url, temporal_address=temporal.address, state_dir=str(team.folder / "elsewhere")
    )
    assert team.messages() == before
    assert team.cli("approvals", "approve", team.approvals()[0]["id"]).code == 0
    team.script(then="Again.")
    team.say("alice", "@helper more")
    assert team.cli("sweep").code == 0
    assert team.replies()[1:] == ["Again."]
    assert len(team.repo.threads) == 2
    results = {row["check"]: row["result"] for row in team.cli("doctor", "--json").json}
    assert results["store"] == "ok"
    assert results["temporal"] == "ok"
    assert team.cli("sessions", "forget", "acme/widgets#1").code == 0


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"database_url": "postgresql://x/y"}, "temporal_address is not set"),
        ({"temporal_address": "127.0.0.1:1"}, "database_url is not set"),
        ({"database_url": "postgresql://x/y", "temporal_address": "127.0.0.1:1"}, "pip install '.[cluster]'"),
    ],
)
def test_a_plain_install_says_what_to_set_or_install(team, settings, said):
    team.configure(**settings)
    done = subprocess.run([*INSTALLED, "status"], capture_output=True, text=True)
    assert done.returncode == 2
    assert said in done.stderr
