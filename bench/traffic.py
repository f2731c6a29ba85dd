"""The chaos run's requests, the model that answers them, and the verdict on each from GitHub's side."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from ghconv.domain.clock import now
from ghconv.practice.model import call
from ghconv.practice.records import Thread

ASKED = {"question": 54, "issue": 7, "comment": 7, "commit": 8, "review": 4, "stranger": 4}
UNASKED = {"triage": 6, "label": 3, "red": 3, "inbox": 4}
KINDS = ASKED | UNASKED
WATCHED, INBOX = "acme/watched", "acme/inbox"
RULES = [
    {"event": "issue_opened", "do": "triage", "labels": ["bug"]},
    {"event": "label_added", "label": "question", "do": "label"},
    {"event": "ci_failed", "do": "red"},
    {"event": "pull_request_opened", "do": "/review"},
    {"event": "pull_request_pushed", "do": "/review"},
    {"event": "schedule", "cron": "* * * * *", "thread": f"{WATCHED}#1", "do": "tick"},
]
_FAILED = re.compile(r"\A(Failed|GITHUB_\w+):|\[(Exit status [^0]|It was stopped)")


@dataclass
class Request:
    number: int
    kind: str
    thread: Thread
    followed_up: bool = False
    pushed: bool = False


def next_step(prompt):
    """What a model that does as it is asked calls or says. It makes a call again if the machine failed it."""
    worked = [result for result in prompt.results if not _FAILED.search(result)]
    return steps(prompt)[len(worked)]


def steps(prompt):
    if "report_finding" in prompt.tools:
        paths = re.findall(r"^=== (new\.py|pushed\.py)", prompt.text, re.MULTILINE)
        return [
            *(call("report_finding", path=p, line=1, severity="low", body=f"In {p}") for p in paths),
            "Done.",
        ]
    if prompt.question == "tick":
        return [f"Tick {re.findall(r'It is [A-z]+, (.*?) UTC', prompt.text)[-1]}."]
    if prompt.question in UNASKED:
        kind, number = prompt.question, re.search(r"Title: R(\d+)", prompt.text)[1]
        return [*[call("github_label", add=["bug"])] * (kind == "triage"), f"{kind.capitalize()} {number}."]
    kind, number = re.search(r"(\w+) R(\d+)", prompt.question).groups()
    calls = {
        "issue": [call("github_create_issue", title=f"W{number}.")],
        "comment": [call("github_add_comment", number=1, body=f"W{number}.")],
        "commit": _coding(number),
    }
    return [*calls.get(kind, []), f"A{number}."]


def _coding(number):
    """The edit and the command each add a line, so one that is lost or made twice shows in the commit."""
    path = f"{number}.txt"
    return [
        call("checkout", ref="main", discard=True),
        call("write_file", path=path, content="written\n"),
        call("edit_file", path=path, old="written\n", new="written\nedited\n"),
        call("run", command=f"echo ran >> {path}; sleep 0.3"),
        call("github_commit", branch=f"ghconv/{number}", message=f"W{number}.", check=f"grep ran {path}"),
    ]


class Traffic:
    def __init__(self, rig, random, count):
        self.rig, self.random, self.requests = rig, random, []
        self.repos = [
            rig.repo,
            *(rig.github.add_repo(f"acme/r{n}", alice="write", bob="write") for n in range(2)),
        ]
        self.boards = [rig.github.open(repo, "alice", "Where comments go") for repo in self.repos]
        self.watched = rig.github.add_repo(WATCHED, alice="write", bob="write")
        self.inbox = rig.github.add_repo(INBOX, private=True)
        self.clock = rig.github.open(self.watched, "alice", "Where the schedule speaks")
        self.clock.created_at -= timedelta(days=1)
        rules = [rule | {"repos": [WATCHED], "daily_limit": 10**6} for rule in RULES]
        rig.settings |= {"on": json.dumps(rules), "repo": json.dumps({WATCHED: {"review_inbox": INBOX}})}
        self.threads, self.busy = [], max(count // 50, 4)

    def ask(self, number, kind):
        """Into one of the latest threads, so that several requests are often in one at once."""
        github, repo = self.rig.github, self.random.choice(self.repos)
        if kind in UNASKED:
            thread = self._set_off(number, kind)
        elif kind == "review":
            thread = github.propose(
                repo, "alice", "A change", {"new.py": "x = 1 / 0\n"}, labels=["ai-review"]
            )
        else:
            if not self.threads or self.random.random() < 0.2:
                self.threads.append(github.open(repo, "alice", "A thread"))
            thread = self.random.choice(self.threads[-self.busy :])
            login = f"stranger{number}" if kind == "stranger" else self.random.choice(["alice", "bob"])
            github.comment(thread, login, f"@helper {kind} R{number}")
        self.requests.append(Request(number, kind, thread))
        self.last_asked_at = f"{now():%Y-%m-%d, %H:%M}"

    def _set_off(self, number, kind):
        github, title = self.rig.github, f"R{number}"
        if kind in ("triage", "label"):
            return (
                github.open(self.watched, f"reporter{number}", title)
                if kind == "triage"
                else self._labelled(title)
            )
        pull = github.propose(
            self.watched, "alice", title, {"new.py" if kind == "inbox" else "ok.py": "x = 1 / 0\n"}
        )
        if kind == "red":
            for workflow in ("Tests", "Lint"):
                job = github.add_check(pull, workflow, "failure", log="FAILED", workflow=workflow)
                github.finish_workflow(self.watched, job)
        return pull

    def _labelled(self, title):
        issue = self.rig.github.open(self.watched, "alice", title)
        self.rig.github.label(issue, "bob", "question")
        return issue

    def _follow_up_in_the_inbox(self, request):
        """After the first finding the author pushes, and after the second a member decides on both."""
        github, boxes = self.rig.github, self._boxes(request)
        if not boxes or request.followed_up:
            return
        if not request.pushed:
            github.push(request.thread, {"pushed.py": "y = 1 / 0\n"})
            request.pushed = True
        elif "### Finding 2" in boxes[0].body:
            github.comment(boxes[0], "bob", "@helper /dismiss 1\n@helper /publish 2")
            request.followed_up = True

    def _boxes(self, request):
        return [box for box in self.inbox.threads if box.title.endswith(f": R{request.number}")]

    def follow_up(self):
        """A member approves each commit and publishes each review, on seeing the bot's comment."""
        for request in self.requests:
            if request.kind == "inbox":
                self._follow_up_in_the_inbox(request)
            if (
                request.kind in ("commit", "review")
                and not request.followed_up
                and (seen := self._answers(request))
            ):
                asked = re.search(r"/approve \w+", seen[0].body)
                self.rig.github.comment(request.thread, "bob", f"@helper {asked[0] if asked else '/publish'}")
                request.followed_up = True

    def verdict(self):
        """How many requests were lost or doubled, and how many threads were answered out of order."""
        with self.rig.github.lock:
            written = Counter(re.findall(r"W(\d+)\.", " ".join(self._written())))
            counts = {
                request.number: self._counts(request, written[str(request.number)])
                for request in self.requests
            }
            counts["schedule"] = self._ticks()
            orders = [
                [*map(int, re.findall(r"^A(\d+)\.", self.said(thread), re.MULTILINE))]
                for thread in self.threads
            ]
        return {
            "lost": [number for number, seen in counts.items() if 0 in seen],
            "doubled": [number for number, seen in counts.items() if max(seen) > 1],
            "out of order": [order for order in orders if order != sorted(order)],
        }

    def _ticks(self):
        """Times that pass while it is down or still at work count once, but the latest must not be lost."""
        ticks = Counter(re.findall(r"^Tick ([-0-9]+, [0-9:]+)", self.said(self.clock), re.MULTILINE))
        return [*ticks.values(), int(any(tick >= self.last_asked_at for tick in ticks))]

    def _counts(self, request, written):
        answers, said = self._answers(request), self.said(request.thread)
        match request.kind:
            case "question":
                return [len(answers)]
            case "red":  # The second workflow is in the first answer, or is added to it.
                comments = [each for each in request.thread.comments if f"Red {request.number}." in each.body]
                return [len(comments), said.count("`Tests`"), said.count("`Lint`")]
            case "triage" | "label":
                told = said.count(f"{request.kind.capitalize()} {request.number}.")
                return [told, *[request.thread.labels.count("bug")] * (request.kind == "triage")]
            case "inbox":
                return self._counts_in_the_inbox(request, said)
            case "stranger":  # At most 20 are told in an hour.
                return [2 if answers else said.count(f"@stranger{request.number},") or 1]
            case "review":
                return [len(answers), len(request.thread.reviews), said.count("`/publish` is done")]
            case "commit":
                approval = answers and re.search(r"/approve (\w+)", answers[0].body)
                told = said.count(f"({approval[1]}) is done") if approval else 0
                return [len(answers), written, told, *self._steps_in_the_commit(request)]
        return [len(answers), written]

    def _counts_in_the_inbox(self, request, said):
        """It must end with one closed issue, one published finding, and one notice that tells of it all."""
        pull, boxes = request.thread, self._boxes(request)
        in_the_box = "\n".join(map(self.said, boxes))
        notice = f"I reviewed {pull.head_sha[:7]} and hold no more findings."
        return [
            len(boxes),
            sum(box.state == "closed" for box in boxes),
            in_the_box.count("`/publish` is done: 1 published"),
            in_the_box.count("Dismissed finding 1."),
            len(pull.review_comments),
            said.count("I reviewed"),
            said.count(notice),
        ]

    def _steps_in_the_commit(self, request):
        git, branch = request.thread.repo.git, f"ghconv/{request.number}"
        _, text = (
            git.files(branch).get(f"{request.number}.txt", ("", "")) if branch in git.branches else ("", "")
        )
        return [text.split().count(step) for step in ("written", "edited", "ran")]

    def _answers(self, request):
        start = "I reviewed" if request.kind == "review" else f"A{request.number}."
        return [reply for reply in self.rig.replies(request.thread) if reply.body.startswith(start)]

    def said(self, thread):
        return "\n".join(reply.body for reply in self.rig.replies(thread))

    def _written(self):
        for repo, board in zip(self.repos, self.boards, strict=True):
            yield from (thread.title for thread in repo.threads)
            yield from (comment.body for comment in board.comments)
            yield from (commit.message for branch in repo.git.branches for commit in repo.git.history(branch))
