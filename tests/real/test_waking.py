"""Tasks that wait, on real Temporal, and news from a real Gitea."""

import json

import pytest

from bench.rig import wait_for
from ghconv.domain import topics
from ghconv.github.forges import forge_at
from ghconv.practice.loopback import LoopbackServer, Response
from tests.support.watcher import scheduling, until

pytestmark = pytest.mark.real


@pytest.fixture
def clustered(watcher, postgres, temporal):
    watcher.configure(
        database_url=postgres.new_database(), temporal_address=temporal.address, sweep_interval=0
    )
    return watcher


def test_a_task_is_woken_again_and_again_as_soon_as_it_has_looked(clustered):
    clustered.watch()

    async def wake_it():
        async with scheduling(clustered.app):
            for looks in range(1, 6):
                await clustered.announce()
                await until(lambda looks=looks: len(clustered.looks) >= looks)

    clustered.run(wake_it())
    assert len(clustered.looks) >= 5


def test_a_member_is_answered_while_every_look_hangs(clustered):
    clustered.watch_elsewhere(20)
    clustered.run(clustered.announce())
    clustered.ask_while_looks_hang("bob", "@helper why?", clustered.issue)
    assert clustered.replies() == ["Re: why?"]


class Listening(LoopbackServer):
    """Keeps the event and the topic of each webhook."""

    def __init__(self, forge):
        super().__init__()
        self.forge, self.heard = forge, []

    def respond(self, request):
        event = request.headers["x-github-event"]
        self.heard.append(
            (event, self.forge.read_event(event, json.dumps(request.json).encode(), None).topic)
        )
        return Response(204)


def test_giteas_webhooks_are_news_of_their_commit_or_branch(on_gitea):
    site = on_gitea
    number, repo_id = site.propose("WIP: Fix", {"a": "1"}), site.call("boss", "GET", "")["id"]
    head = site.head(number)
    branch, commit = topics.of_branch(repo_id, head["ref"]), topics.of_commit(repo_id, head["sha"])
    with Listening(forge_at(site.api_url)) as hook:

        def is_heard(*news):
            wait_for(lambda: set(news) <= set(hook.heard), str(news), 20)
            hook.heard.clear()
            return True

        site.add_hook(hook.origin, ("pull_request", "status", "push"))
        site.call("boss", "POST", f"statuses/{head['sha']}", state="success", context="ci")
        assert is_heard(("status", commit))
        site.push(number, {"b": "2"})
        assert is_heard(("push", branch), ("pull_request", branch))
        site.call("alice", "PATCH", f"pulls/{number}", title="Fix")
        assert is_heard(("pull_request", branch))
        site.call("alice", "PATCH", f"pulls/{number}", state="closed")
        assert is_heard(("pull_request", branch))
