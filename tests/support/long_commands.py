"""Keeps a running worker busy with commands that do not end."""

from ghconv.practice.model import call


def ask_beside_long_commands(team, worker, count):
    """Has some threads run a command that does not end, and waits for the answer to a plain question."""
    team.model.script = lambda prompt: (
        call("run", command="sleep 600") if "test" in prompt.question else "Hi."
    )
    busy = [team.github.open(team.repo, "bob", "Slow", "@helper test it") for _ in range(count)]
    team.deliver(worker)
    worker.until(lambda: len(team.model.prompts) == count, "each turn to call `run`")
    team.say("alice", "@helper hello")
    team.deliver(worker)
    worker.until(lambda: "Hi." in team.replies(), "the answer")
    return busy
