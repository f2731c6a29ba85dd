"""A short chaos run on a real Gitea. ghconv is killed as its writes pass, and the verdict is Gitea's."""

import re
import sys
import time
from collections import Counter
from random import Random

import httpx
import pytest

from bench.rig import wait_for
from ghconv.practice.loopback import HANG_UP, LoopbackServer, Response
from ghconv.practice.model import call
from tests.real.bot import ServedBot
from tests.real.programs import INSTALLED
from tests.real.sites import GiteaSite
from tests.support.coding import THREE

pytestmark = pytest.mark.real

KINDS = ("question", "question", "line", "issue", "commit")
FATES = {"passes": 20, "is refused": 3, "loses its answer": 4, "is killed before": 3, "is killed after": 7}


class Saboteur(LoopbackServer):
    """Stands between ghconv and Gitea, and gives each write the next of these fates."""

    def __init__(self, gitea, fates):
        super().__init__()
        self.client, self.fates, self.bot = httpx.Client(base_url=gitea.url), fates, None

    def respond(self, request):
        is_write = request.method != "GET" and not request.path.endswith(("/reactions", "/git-upload-pack"))
        fate = self.fates.pop() if is_write and self.fates else "passes"
        answer = HANG_UP if fate in ("is refused", "is killed before") else self.forward(request)
        if "killed" in fate:
            self.bot.child.process.kill()
        return answer if fate == "passes" else Response(502)

    def forward(self, request):
        kept = {
            k: v for k, v in request.headers.items() if k in ("authorization", "content-type", "git-protocol")
        }
        body = {"content": request.content} if request.json is None else {"json": request.json}
        got = self.client.request(
            request.method, request.path, params=request.query, headers=kept, timeout=60, **body
        )
        return Response(
            got.status_code, None, {"Content-Type": got.headers.get("content-type", "")}, got.content
        )


def next_step(prompt):
    kind, number = re.search(r"(\w+) R(\d+)", prompt.question).groups()
    calls = {
        "issue": [call("github_create_issue", title=f"W{number}.")],
        "commit": [
            call("checkout", ref="main", discard=True),
            call("write_file", path=f"{number}.txt", content="written\n"),
            call("github_commit", branch=f"ghconv/{number}", message=f"W{number}."),
        ],
    }
    worked = [result for result in prompt.results if not re.match(r"(Failed|GITHUB_\w+):", result)]
    return [*calls.get(kind, []), f"A{number}."][len(worked)]


def marks(site, issues, pull):
    """Counts each answer and each write that is on Gitea."""
    texts = [text for number in (*issues, pull) for text in site.replies(number)]
    texts += [text for login, *_, text in site.line_comments(pull) if login == "helper"]
    texts += [issue["title"] for issue in site.call("boss", "GET", "issues?limit=50")]
    for branch in site.call("boss", "GET", "branches?limit=50"):
        texts += [c["commit"]["message"] for c in site.call("boss", "GET", f"commits?sha={branch['name']}")]
    return Counter(mark for text in texts for mark in re.findall(r"^[AW]\d+\.", text, re.MULTILINE))


def run_chaos(site, model, folder, command, requests, fates):
    """Returns what was lost, what was doubled, and the fates that no write has met."""
    random, model.script, expected = Random(1), next_step, set()
    issues = [site.open_issue("alice", f"Thread {n}") for n in range(4)]
    pull = site.propose("Change", {"a.py": "x\n" * requests})
    settings = {"resend_after": 2, "guardrails": {"github_commit": "allow"}}
    with Saboteur(site.gitea, random.sample(fates, len(fates))) as saboteur:
        site.api_url = f"{saboteur.origin}/api/v1"
        with ServedBot(command, site, model, folder, **settings) as bot:
            saboteur.bot = bot

            def keep_it_up():
                time.sleep(0.3)
                if bot.child.process.poll() is not None:
                    bot.launch()

            for number in range(requests):
                kind = KINDS[number % len(KINDS)]
                expected.add(f"A{number}.")
                if kind in ("issue", "commit"):
                    expected.add(f"W{number}.")
                if kind == "line":
                    site.review("alice", pull, "", ("a.py", number, f"@helper line R{number}"))
                else:
                    site.say("alice", random.choice([*issues, pull]), f"@helper {kind} R{number}")
                keep_it_up()
            deadline = time.monotonic() + 600
            while expected - marks(site, issues, pull).keys() and time.monotonic() < deadline:
                keep_it_up()
            for _ in range(30):  # A double would come after `resend_after`.
                keep_it_up()
    found = marks(site, issues, pull)
    return sorted(expected - found.keys()), sorted(mark for mark in found if found[mark] > 1), saboteur.fates


def test_nothing_is_lost_or_doubled(on_gitea, model, tmp_path):
    lost, doubled, unmet = run_chaos(
        on_gitea, model, tmp_path, INSTALLED, 30, list(Counter(FATES).elements())
    )
    assert lost == []
    assert doubled == []
    assert unmet == []


def test_without_the_marker_check_it_fails(on_gitea, model, tmp_path):
    broken = [sys.executable, "-m", "bench.broken", "marker-check"]
    lost, doubled, unmet = run_chaos(on_gitea, model, tmp_path, broken, 1, ["is killed after"])
    assert lost == []
    assert doubled == ["A0."]
    assert unmet == []


@pytest.mark.parametrize(
    ("writes_before", "fate"),
    [
        pytest.param(0, "is killed after", id="killed after the branch"),
        pytest.param(1, "is killed after", id="killed after the first commit"),
        pytest.param(1, "loses its answer", id="the first answer is lost"),
        pytest.param(2, "is refused", id="the second does not arrive"),
        pytest.param(3, "loses its answer", id="the last answer is lost"),
    ],
)
def test_a_series_that_giteas_api_signs_is_finished_once(signing_gitea, model, tmp_path, writes_before, fate):
    site = GiteaSite(signing_gitea)
    model.script = lambda prompt: [*THREE, "Asked."][len(prompt.results)]
    issue = site.open_issue("alice", "Three commits")
    with Saboteur(site.gitea, []) as saboteur:
        site.api_url = f"{saboteur.origin}/api/v1"
        with ServedBot(INSTALLED, site, model, tmp_path, resend_after=2) as bot:

            def is_reported():
                time.sleep(0.3)
                if bot.child.process.poll() is not None:
                    bot.launch()
                return "the last of 3 commits" in site.replies(issue)[-1]

            bot.ask(issue, "@helper go")
            saboteur.bot, saboteur.fates = bot, [fate, *["passes"] * writes_before]
            site.say("alice", issue, "@helper /approve")
            wait_for(is_reported, "the outcome")
    commits = [each["commit"] for each in site.call("boss", "GET", "commits?sha=ghconv/fix")][:-1]
    assert saboteur.fates == []
    assert [commit["message"].partition("\n")[0] for commit in commits] == ["Three", "Two", "One"]
    assert all(commit["verification"]["verified"] for commit in commits)
    assert site.file("ghconv/fix", "a") == b"3\n"
