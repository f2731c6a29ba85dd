"""The chaos run's requests, the model that answers them, and the verdict on each."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle

from ghconv.domain.clock import now
from ghconv.practice.model import call
from ghconv.practice.records import Thread
from standins.github.records import Discussion
from standins.mcp import TicketServer

# How many of 100 requests are of each kind.
ASKED = {"question": 37, "issue": 7, "comment": 7, "commit": 4, "review": 4, "stranger": 4}
ASKED |= {"note": 3, "remember": 2, "ticket": 4, "discussion": 6, "series": 3, "merge": 3}
UNASKED = {"triage": 6, "label": 3, "red": 3, "inbox": 4}
KINDS = ASKED | UNASKED
WATCHED, INBOX, FORUM, TICKETS = "acme/watched", "acme/inbox", "acme/forum", "acme/tickets"
RULES = [
    {"event": "issue_opened", "do": "triage", "labels": ["bug"]},
    {"event": "label_added", "label": "question", "do": "label"},
    {"event": "ci_failed", "do": "red"},
    {"event": "pull_request_opened", "do": "/review"},
    {"event": "pull_request_pushed", "do": "/review"},
    {"event": "schedule", "cron": "* * * * *", "thread": f"{WATCHED}#1", "do": "tick"},
]
OPENERS = [f"opener{number}" for number in range(8)]
"""They open the threads in turn. Two that one person opens in a second would be looked up as a transfer."""
PARTS = ("First", "Second", "Third")
"""The commits of a series."""
IN_DOUBT = "I do not know whether `tickets_file` ran"
_FAILED = re.compile(r"\A(Failed|Denied|GITHUB_\w+):|\[(Exit status [^0]|It was stopped)")


@dataclass(eq=False)
class Request:
    number: int
    kind: str
    thread: Thread | Discussion
    pushed: bool = False


def has_failed(result):
    return bool(_FAILED.search(result))


def next_step(prompt):
    """Returns what a model that does as it is asked calls or says. It repeats a call that has failed."""
    if ticket := re.search(r"ticket R(\d+)", prompt.question):
        return _ticket_step(ticket[1], prompt.results)
    worked = [result for result in prompt.results if not has_failed(result)]
    return _steps(prompt)[len(worked)]


def _ticket_step(number, results):
    """A call that may have run never succeeds, so it is tried only once more. That must send nothing."""
    if not results or (len(results) == 1 and has_failed(results[0])):
        return call("tickets_file", text=f"W{number}.")
    return f"A{number}."


def _steps(prompt):
    if "report_finding" in prompt.tools:
        paths = re.findall(r"^=== (new\.py|pushed\.py)", prompt.text, re.MULTILINE)
        findings = [call("report_finding", path=p, line=1, severity="low", body=f"In {p}") for p in paths]
        return [*findings, "Done."]
    if prompt.question == "tick":
        return [f"Tick {re.findall(r'It is [A-z]+, (.*?) UTC', prompt.text)[-1]}."]
    if prompt.question in UNASKED:
        kind, number = prompt.question, re.search(r"Title: R(\d+)", prompt.text)[1]
        return [*_calls(kind, number), f"{kind.capitalize()} {number}."]
    kind, number = re.search(r"(\w+) R(\d+)", prompt.question).groups()
    return [*_calls(kind, number), f"A{number}."]


def _calls(kind, number):
    match kind:
        case "triage":
            return [call("github_label", add=["bug"])]
        case "issue":
            return [call("github_create_issue", title=f"W{number}.")]
        case "comment":
            return [call("github_add_comment", number=1, body=f"W{number}.")]
        case "remember":
            return [call("remember", text=note_text(number))]
        case "commit":
            return _coding(number)
        case "series":
            return _series(number)
        case "merge":
            return _merging(number)
    return []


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


def _series(number):
    calls = [call("checkout", ref="main", discard=True)]
    for part in PARTS:
        calls.append(call("write_file", path=f"{number}.txt", content=f"{part}\n"))
        calls.append(call("github_commit", branch=f"ghconv/{number}", message=f"{part} of {number}"))
    return calls


def _merging(number):
    path, marked = f"{number}.txt", "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> MERGE_HEAD\n"
    return [
        call("git_merge", ref="main"),
        call("edit_file", path=path, old=marked, new="ours\ntheirs\n"),
        call("github_commit", message=f"W{number}.", check=f"grep theirs {path}"),
    ]


def note_text(number):
    return f"Fact N{number} holds."


class Traffic:
    """Makes the requests, and follows them up as people would."""

    def __init__(self, rig, random, count):
        self.rig, self.random, github = rig, random, rig.github
        self.requests, self.threads, self.discussions, self.ticket_threads = [], [], [], []
        self.last_asked_at = ""
        self._to_follow_up, self._openers = [], cycle(OPENERS)
        self._busy = max(count // 50, 4)
        others = (f"acme/r{number}" for number in range(2))
        self.repos = [rig.repo, *(github.add_repo(name, alice="write", bob="write") for name in others)]
        self.boards = [github.open(repo, "alice", "Where comments go") for repo in self.repos]
        self.watched, self.forum, self.ticket_repo = (
            github.add_repo(name, alice="write", bob="write") for name in (WATCHED, FORUM, TICKETS)
        )
        self.forum.has_discussions = True
        self.inbox = github.add_repo(INBOX, private=True)
        self.clock = github.open(self.watched, "alice", "Where the schedule speaks")
        self.clock.created_at -= timedelta(days=1)
        # Its webhook still says that it is new. Rules that start within this second would triage it.
        github.take_hooks()
        self.tickets = rig.enter_context(TicketServer())
        server = {"url": self.tickets.url, "tools": {"file": "allow"}, "repos": [TICKETS]}
        rig.settings |= {
            "on": json.dumps([rule | {"repos": [WATCHED], "daily_limit": 10**6} for rule in RULES]),
            "repo": json.dumps({WATCHED: {"review_inbox": INBOX}}),
            "mcp": json.dumps({"tickets": server | {"public": True, "trusted": True}}),
        }

    def ask(self, number, kind):
        if kind in UNASKED:
            thread = self._set_off_a_rule(number, kind)
        elif kind == "review":
            repo, files = self.random.choice(self.repos), {"new.py": "x = 1 / 0\n"}
            thread = self.rig.github.propose(repo, "alice", "A change", files, labels=["ai-review"])
        elif kind == "merge":
            thread = self._ask_for_a_merge(number)
        elif kind == "discussion":
            thread = self._ask_in_a_discussion(number)
        else:
            thread = self._ask_in_an_issue(number, kind)
        self.requests.append(request := Request(number, kind, thread))
        if kind in ("commit", "series", "merge", "review", "inbox"):
            self._to_follow_up.append(request)
        self.last_asked_at = f"{now():%Y-%m-%d, %H:%M}"

    def _one_of_the_latest(self, threads, open_another):
        """Only a few threads are busy at a time, so that several requests are often in one at once."""
        if not threads or self.random.random() < 0.2:
            threads.append(open_another(next(self._openers)))
        return self.random.choice(threads[-self._busy :])

    def _ask_in_an_issue(self, number, kind):
        github = self.rig.github
        if kind == "ticket":
            threads, repo = self.ticket_threads, self.ticket_repo
        else:
            threads, repo = self.threads, self.random.choice(self.repos)
        thread = self._one_of_the_latest(threads, lambda by: github.open(repo, by, "A thread"))
        login = f"stranger{number}" if kind == "stranger" else self.random.choice(["alice", "bob"])
        words = f"/remember {note_text(number)}" if kind == "note" else f"{kind} R{number}"
        github.comment(thread, login, f"@helper {words}")
        return thread

    def _ask_for_a_merge(self, number):
        """Opens a pull request, and gives its base a change that conflicts with it."""
        github, repo, path = self.rig.github, self.random.choice(self.repos), f"{number}.txt"
        with github.lock:
            pull = github.propose(repo, "alice", "A conflict", {path: "ours\n"})
            repo.git.push("main", {path: "theirs\n"})
        github.comment(pull, "alice", f"@helper merge R{number}")
        return pull

    def _ask_in_a_discussion(self, number):
        """Begins a lane, or replies in one."""
        github = self.rig.github
        discussion = self._one_of_the_latest(
            self.discussions, lambda by: github.discuss(self.forum, by, "How?")
        )
        lanes = [comment for comment in discussion.comments if comment.parent is None]
        github.answer(self.random.choice([discussion, *lanes[-1:]]), "alice", f"@helper discussion R{number}")
        return discussion

    def _set_off_a_rule(self, number, kind):
        github, title = self.rig.github, f"R{number}"
        if kind == "triage":
            return github.open(self.watched, f"reporter{number}", title)
        if kind == "label":
            issue = github.open(self.watched, "alice", title)
            github.label(issue, "bob", "question")
            return issue
        files = {"new.py" if kind == "inbox" else "ok.py": "x = 1 / 0\n"}
        pull = github.propose(self.watched, "alice", title, files)
        if kind == "red":
            for workflow in ("Tests", "Lint"):
                job = github.add_check(pull, workflow, "failure", log="FAILED", workflow=workflow)
                github.finish_workflow(self.watched, job)
        return pull

    def follow_up(self):
        self._to_follow_up = [request for request in self._to_follow_up if not self._follow_up(request)]

    def _follow_up(self, request):
        """Has a member approve a commit or publish a review once the bot has answered. Says if they have."""
        if request.kind == "inbox":
            return self._follow_up_in_the_inbox(request)
        if not (answers := self.answers(request)):
            return False
        approval = re.search(r"/approve \w+", answers[0])
        self.rig.github.comment(request.thread, "bob", f"@helper {approval[0] if approval else '/publish'}")
        return True

    def _follow_up_in_the_inbox(self, request):
        """After the first finding the author pushes, and after the second a member decides on both."""
        github, boxes = self.rig.github, self.boxes(request)
        if boxes and not request.pushed:
            github.push(request.thread, {"pushed.py": "y = 1 / 0\n"})
            request.pushed = True
        elif boxes and "### Finding 2" in boxes[0].body:
            github.comment(boxes[0], "bob", "@helper /dismiss 1\n@helper /publish 2")
            return True
        return False

    def boxes(self, request):
        """Returns the inbox's issues about a request's pull request."""
        ending = f": R{request.number}"
        return [box for box in self.inbox.threads if box.title.endswith(ending)]

    def answers(self, request):
        mark = "I reviewed" if request.kind == "review" else f"A{request.number}."
        return [reply.body for reply in self.rig.replies(request.thread) if f"\n{mark}" in f"\n{reply.body}"]

    def said(self, thread):
        return "\n".join(reply.body for reply in self.rig.replies(thread))


class Judge:
    """Counts what has come of each request, at GitHub and at the MCP server. Each count must be 1."""

    def __init__(self, traffic):
        self.traffic = traffic
        self._arrived = set()

    def missing(self):
        """Returns the requests of which something has yet to arrive. What is whole is not counted again."""
        awaited = [request for request in self.traffic.requests if request.number not in self._arrived]
        counts = self._counts_of(awaited)
        self._arrived |= {number for number, seen in counts.items() if 0 not in seen}
        return [number for number, seen in counts.items() if 0 in seen]

    def verdict(self, notes):
        """Returns what was lost, doubled or answered out of order. `notes` are those that ghconv lists."""
        counts = self._counts_of(self.traffic.requests)
        for request in self.traffic.requests:
            if request.kind in ("note", "remember"):
                counts[request.number].append(notes.count(note_text(request.number)))
        orders = [[int(n) for n in re.findall(r"^A(\d+)\.", said, re.MULTILINE)] for said in self._lanes()]
        return {
            "lost": [number for number, seen in counts.items() if 0 in seen],
            "doubled": [number for number, seen in counts.items() if max(seen) > 1],
            "out of order": [order for order in orders if order != sorted(order)],
        }

    def _lanes(self):
        """Yields all that the bot has said in each issue, and in each lane of a discussion."""
        traffic = self.traffic
        yield from map(traffic.said, traffic.threads + traffic.ticket_threads)
        for discussion in traffic.discussions:
            replies = traffic.rig.replies(discussion)
            for lane in {reply.parent for reply in replies}:
                yield "\n".join(reply.body for reply in replies if reply.parent is lane)

    def _counts_of(self, requests):
        with self.traffic.rig.github.lock:
            written = Counter(map(int, re.findall(r"W(\d+)\.", " ".join(self._written()))))
            counts = {request.number: self._counts(request, written[request.number]) for request in requests}
            return counts | {"schedule": self._ticks()}

    def _written(self):
        """Yields the text of each write that a tool can have made."""
        traffic = self.traffic
        yield from (text for _, text in list(traffic.tickets.calls))
        for repo, board in zip(traffic.repos, traffic.boards, strict=True):
            yield from (thread.title for thread in repo.threads)
            yield from (comment.body for comment in board.comments)
            yield from (commit.message for branch in repo.git.branches for commit in repo.git.history(branch))

    def _ticks(self):
        """Times that pass while ghconv is down or at work count once, but the latest must not be lost."""
        said = self.traffic.said(self.traffic.clock)
        ticks = Counter(re.findall(r"^Tick ([-0-9]+, [0-9:]+)", said, re.MULTILINE))
        has_the_latest = any(tick >= self.traffic.last_asked_at for tick in ticks)
        return [*ticks.values(), 1 if has_the_latest else 0]

    def _counts(self, request, written):
        answers, said = self.traffic.answers(request), self.traffic.said(request.thread)
        number, thread = request.number, request.thread
        match request.kind:
            case "question" | "remember":
                return [len(answers)]
            case "issue" | "comment":
                return [len(answers), written]
            case "note":
                return [said.count(note_text(number))]
            case "ticket":  # A kill just before the call leaves it unsent, and the asker must be told so.
                is_excused = not written and any(IN_DOUBT in answer for answer in answers)
                return [len(answers)] if is_excused else [len(answers), written]
            case "discussion":
                return [len(answers), self._answers_in_its_lane(request)]
            case "red":  # The second workflow is in the first answer, or is added to it.
                comments = [each for each in thread.comments if f"Red {number}." in each.body]
                return [len(comments), said.count("`Tests`"), said.count("`Lint`")]
            case "triage":
                return [said.count(f"Triage {number}."), thread.labels.count("bug")]
            case "label":
                return [said.count(f"Label {number}.")]
            case "inbox":
                return self._counts_in_the_inbox(request, said)
            case "stranger":  # At most 20 are told in an hour, and an answer counts as one too many.
                return [2 if answers else max(said.count(f"@stranger{number},"), 1)]
            case "review":
                return [len(answers), len(thread.reviews), said.count("`/publish` is done")]
            case "commit":
                return [
                    *self._counts_of_approval(answers, said),
                    written,
                    *self._steps_in_the_commit(request),
                ]
            case "series":
                return [*self._counts_of_approval(answers, said), *self._commits_of_the_series(request)]
            case "merge":
                return [*self._counts_of_approval(answers, said), written, *self._sides_of_the_merge(request)]
        raise AssertionError(request.kind)

    def _counts_of_approval(self, answers, said):
        approval = re.search(r"/approve (\w+)", "\n".join(answers[:1]))
        return [len(answers), said.count(f"({approval[1]}) is done") if approval else 0]

    def _answers_in_its_lane(self, request):
        asked = next(each for each in request.thread.comments if each.body.endswith(f" R{request.number}"))
        lane = asked.parent or asked
        return sum(f"\nA{request.number}." in f"\n{reply.body}" for reply in lane.replies)

    def _counts_in_the_inbox(self, request, said):
        """It must end with one closed issue, one published finding, and one notice that tells of it all."""
        pull, boxes = request.thread, self.traffic.boxes(request)
        in_the_box = "\n".join(map(self.traffic.said, boxes))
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
        files = git.files(branch) if branch in git.branches else {}
        _, text = files.get(f"{request.number}.txt", ("", ""))
        return [text.split().count(step) for step in ("written", "edited", "ran")]

    def _commits_of_the_series(self, request):
        """Each commit must be there once, with its own content."""
        git, branch, number = request.thread.repo.git, f"ghconv/{request.number}", request.number
        history = list(git.history(branch)) if branch in git.branches else []
        made = [each for each in history if f" of {number}\n" in each.message]
        found = [(each.message.split()[0], git.files(each.sha)[f"{number}.txt"][1].strip()) for each in made]
        return [*(found.count((part, part)) for part in PARTS), _count_with_uploads(git)]

    def _sides_of_the_merge(self, request):
        git, branch = request.thread.repo.git, request.thread.head
        _, text = git.files(branch)[f"{request.number}.txt"]
        merges = sum(len(commit.parents) == 2 for commit in git.history(branch))
        return [merges, text.count("ours"), text.count("theirs"), _count_with_uploads(git)]


def _count_with_uploads(git):
    """Counts a write and the temporary refs, so that one which is left behind counts as a double."""
    return 1 + sum(name.startswith("refs/ghconv/") for name in git.bare.ref_names())
