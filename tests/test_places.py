"""A turn that waits for the sandbox holds none of the places that `concurrency` sets."""

from ghconv.practice.model import call
from tests.test_serving import deliver


def ask_beside_long_commands(team, worker, count):
    """Has some threads run a command that does not end, and waits for the answer to a plain question."""
    team.model.script = lambda prompt: (
        call("run", command="sleep 600") if "test" in prompt.question else "Hi."
    )
    busy = [team.github.open(team.repo, "bob", "Slow", "@helper test it") for _ in range(count)]
    deliver(team, worker)
    worker.until(lambda: len(team.model.prompts) == count, "each turn to call `run`")
    team.say("alice", "@helper hello")
    deliver(team, worker)
    worker.until(lambda: "Hi." in team.replies(), "the answer")
    return busy


def test_a_plain_question_is_answered_while_eight_threads_wait_for_their_commands(sandboxed):
    sandboxed.configure(sweep_interval=0)
    with sandboxed.start("serve", "--port", "0") as worker:
        busy = ask_beside_long_commands(sandboxed, worker, 8)
    assert not any("Hi." in sandboxed.replies(thread) for thread in busy)


def test_turns_take_their_places_back_and_all_end(sandboxed):
    sandboxed.configure(concurrency=1)
    sandboxed.script(call("run", command="echo $((6 * 7))"))
    threads = [sandboxed.github.open(sandboxed.repo, "bob", "Quick", "@helper test it") for _ in range(3)]
    sandboxed.hear()
    assert all("42" in sandboxed.replies(thread)[-1] for thread in threads)
