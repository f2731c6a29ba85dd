"""The chaos run's jobs: their CI and their people, the model that works on them, and the verdict on each."""

import re
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from bench.traffic import has_failed
from ghconv.practice.model import call
from ghconv.practice.records import Thread
from standins.github.records import CheckRun

HOOKED, POLLED = "acme/hooked", "acme/polled"
"""No webhook about the second is ever delivered."""
MOST_ROUNDS = 3
RED, RED_AS_BEFORE, RED_WITH_A_COMMENT = "red", "red as before", "red, with a comment in mid-round"
CONFLICT, LATE_CONFLICT, REVIEW = "a conflict", "a conflict once it is ready", "a review once it is ready"
GREEN = "green"
REDS, CONFLICTS = (RED, RED_AS_BEFORE, RED_WITH_A_COMMENT), (CONFLICT, LATE_CONFLICT)


@dataclass(frozen=True)
class Story:
    begins_in: str
    fates: tuple[str, ...]
    """What befalls each head in turn. Each but the last must be answered by one round, with one commit."""
    stops_since: str | None = None


MEMBERS_ISSUE, STRANGERS_ISSUE, OWN_PULL = (
    "a member's issue",
    "a stranger's issue",
    "the asker's pull request",
)
STORIES = [
    Story(MEMBERS_ISSUE, (RED_WITH_A_COMMENT, CONFLICT, GREEN)),
    Story(STRANGERS_ISSUE, (RED, REVIEW, GREEN)),
    Story(OWN_PULL, (RED, LATE_CONFLICT, GREEN)),
    Story(OWN_PULL, (RED,) * (MOST_ROUNDS + 1), f"it has reached its limit of {MOST_ROUNDS} rounds"),
    Story(MEMBERS_ISSUE, (RED, RED_AS_BEFORE, RED_AS_BEFORE), "two rounds in a row have changed nothing"),
]
_REQUESTS_BETWEEN_JOBS, _REQUESTS_BETWEEN_GROUPS = 3, 250
_LONGEST_HOLD = 5  # Seconds.
_END = "end\n"
_BOTH_SIDES = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> MERGE_HEAD\n"
_QUESTION, _REMARK = "How is it going?", "Add a line."
_ANSWER, _REPLY = "It goes well.", "The line is added."
_JOB = re.compile(r"\bJ(\d+)\.txt")


@dataclass(eq=False)
class Job:
    number: int
    story: Story
    thread: Thread
    """Where `/finish` was written."""
    heads: list[str] = field(default_factory=list)
    """The heads that CI has seen, oldest first."""
    running_check: CheckRun | None = None
    done_by_people: set[str] = field(default_factory=set)

    @property
    def pulls(self):
        threads = self.thread.repo.threads
        return [each for each in threads if each.is_pull and each.title == self.thread.title]

    def fate_of(self, index):
        return self.story.fates[index] if index < len(self.story.fates) else GREEN

    def is_first_to(self, act):
        is_first = act not in self.done_by_people
        self.done_by_people.add(act)
        return is_first


def first_files(number):
    """The base conflicts with the first. Each round adds a line to the second, so a repeat would show."""
    return {f"J{number}.txt": "ours\n", f"J{number}.log": _END}


class Jobs:
    """Orders the jobs, and plays their CI, their team and their model."""

    def __init__(self, rig):
        self.rig, self.github, self.jobs = rig, rig.github, []
        self.repos = [rig.github.add_repo(name, alice="write", bob="write") for name in (HOOKED, POLLED)]
        self.rounds_begun, self.told_in_mid_round = set(), set()
        rig.settings["jobs__rounds"] = MOST_ROUNDS

    def order_if_due(self, request_number):
        """Orders a job of each story among the first of every 250 requests, in each repository by turns."""
        index, rest = divmod(request_number % _REQUESTS_BETWEEN_GROUPS, _REQUESTS_BETWEEN_JOBS)
        if rest or index >= len(STORIES):
            return
        github, number, story = self.github, len(self.jobs), STORIES[index]
        repo, title = self.repos[number % 2], f"Write J{number}.txt"
        if story.begins_in == OWN_PULL:
            thread = github.propose(repo, "alice", title, first_files(number), draft=True)
        else:
            thread = github.open(repo, "alice" if story.begins_in == MEMBERS_ISSUE else "mallory", title)
        self.jobs.append(Job(number, story, thread))
        github.comment(thread, "alice", "@helper /finish")

    def follow_up(self):
        for job in self.jobs:
            with self.github.lock:
                self._follow_up(job)

    def _follow_up(self, job):
        github, said = self.github, "\n".join(reply.body for reply in self.rig.replies(job.thread))
        if job.story.begins_in == STRANGERS_ISSUE and "/approve" in said and job.is_first_to("approve"):
            github.comment(job.thread, "bob", "@helper /approve")
        if not job.pulls:
            return
        pull = job.pulls[0]
        self._run_ci(job, pull, said)
        fate = job.fate_of(len(job.heads) - 1)
        if f"Checks at {pull.head_sha[:7]}" not in said:
            return
        if fate == LATE_CONFLICT and job.is_first_to("push"):
            self._push_a_conflict(job)
        if fate == REVIEW and job.is_first_to("review"):
            github.review_comment(github.review(pull, "bob"), _REMARK, f"J{job.number}.log", 1, "@@")

    def _run_ci(self, job, pull, said):
        """Every second check ends at once, perhaps before its round. The others end while the job waits."""
        if pull.head_sha not in job.heads:
            job.heads.append(pull.head_sha)
            job.running_check = self.github.add_check(pull, "test", "in_progress")
        index, check = len(job.heads) - 1, job.running_check
        if check is None or (index % 2 == 0 and f"the checks of {pull.head_sha[:7]}" not in said):
            return
        fate, job.running_check = job.fate_of(index), None
        if fate == CONFLICT:
            self._push_a_conflict(job)
        check.conclusion = "success"
        if fate in REDS:
            check.conclusion = "failure"
            check.log = f"AssertionError in test_{0 if fate == RED_AS_BEFORE else index}"
        self.github.finish_workflow(pull.repo, check)

    def _push_a_conflict(self, job):
        self.github.push_to(job.thread.repo, "main", {f"J{job.number}.txt": "theirs\n"})

    def next_step(self, prompt):
        """Returns what the model calls or says, or `None` if the prompt is not a job's."""
        if not (named := _JOB.search(prompt.text)):
            return None
        job, (told, results) = self.jobs[int(named[1])], _this_turn(prompt)
        calls = _calls_for(job, told)
        worked = sum(not has_failed(result) for result in results)
        if calls and job.heads and not results:
            self.rounds_begun.add((job.number, job.heads[-1]))
            if job.fate_of(len(job.heads) - 1) == RED_WITH_A_COMMENT and job.is_first_to("comment"):
                self._comment_in_mid_round(job)
        if _QUESTION in told and calls and results:
            self.told_in_mid_round.add(job.number)
        return [*calls, _ANSWER if _QUESTION in told else "Done."][worked]

    def _comment_in_mid_round(self, job):
        """Holds the model back until ghconv has the comment. If that takes too long, a later turn answers."""
        comment = self.github.comment(job.pulls[0], "bob", f"@helper {_QUESTION}")
        deadline = time.monotonic() + _LONGEST_HOLD
        while not comment.reactions and time.monotonic() < deadline:
            time.sleep(0.1)


def _this_turn(prompt):
    """Returns the requests that the model has had since its last answer, and what its tools have returned."""

    def is_no_answer(message):
        return message["role"] != "assistant" or message.get("tool_calls")

    messages = list(takewhile(is_no_answer, reversed(prompt.messages)))[::-1]
    told = "\n".join(each["content"] for each in messages if each["role"] == "user")
    requests = re.findall(r"<gh-request .*?</gh-request>", told, re.DOTALL)
    return "\n".join(requests), [each["content"] for each in messages if each["role"] == "tool"]


def _calls_for(job, told):
    """Does only what the turn was asked for, and does that again if it is asked twice."""
    number = job.number

    def add(line):
        edit = call("edit_file", path=f"J{number}.log", old=_END, new=f"{line}\n{_END}")
        return [edit, call("github_commit", message=line)]

    if red := re.search(r"fail at ([0-9a-f]{7})", told):
        return add(f"Mend {red[1]}")
    if "conflict" in told:
        resolve = call("edit_file", path=f"J{number}.txt", old=_BOTH_SIDES, new="ours\ntheirs\n")
        return [call("git_merge", ref="main"), resolve, call("github_commit", message="Merge main")]
    if _REMARK in told:
        lane = int(re.search(r'review_thread="(\d+)"', told)[1])
        return [*add("Follow the review"), call("github_reply_to_review", comment_id=lane, body=_REPLY)]
    if "this issue" in told:
        branch = f"ghconv/J{number}"
        return [
            call("say_plan", plan="I will write two files."),
            *(call("write_file", path=path, content=text) for path, text in first_files(number).items()),
            call("github_commit", branch=branch, message="Build"),
            call("github_create_pull_request", head=branch, title=job.thread.title),
        ]
    return []


class JobsJudge:
    """Compares the facts that each job's story calls for with those that GitHub has, and counts each."""

    def __init__(self, jobs):
        self.jobs, self.rig = jobs.jobs, jobs.rig
        self._whole = set()

    def missing(self):
        """Returns what has yet to come. A job that is whole is not looked at again until the verdict."""
        lost = {job: self._compare(job)[0] for job in self.jobs if job not in self._whole}
        self._whole |= {job for job, facts in lost.items() if not facts}
        return [fact for facts in lost.values() for fact in facts]

    def verdict(self):
        compared = [self._compare(job) for job in self.jobs]
        return {
            "lost in jobs": [fact for lost, _ in compared for fact in lost],
            "too much in jobs": [fact for _, extra in compared for fact in extra],
        }

    def _compare(self, job):
        with self.rig.github.lock:
            expected, found = Counter(_expected(job)), Counter(self._found(job))
        return [
            [f"[J{job.number}: {fact}]" for fact in facts] for facts in (expected - found, found - expected)
        ]

    def _found(self, job):
        for pull in job.pulls:
            yield "pull request"
            yield from _on_the_branch(job, pull)
            yield from (
                f"review reply: {_first_line(each)}" for each in pull.review_comments if _is_ours(each)
            )
            if not pull.draft:
                yield "marked ready"
            if pull.merged or pull.state != "open":
                yield "merged or closed"
        for thread in {job.thread, *job.pulls}:
            for reply in self.rig.replies(thread):
                place = "" if thread is job.thread else " in the pull request"
                yield from (f"{fact}{place}" for fact in _in_a_comment(job, reply))


def _expected(job):
    story, heads = job.story, [sha[:7] for sha in job.heads]
    heads += [f"head {index}" for index in range(len(heads), len(story.fates))]
    yield from ("pull request", "status comment")
    yield "commit: Change" if story.begins_in == OWN_PULL else "commit: Build"
    if story.begins_in == STRANGERS_ISSUE:
        yield from ("request for approval", "approval is done")
    for fate, head in zip(story.fates[:-1], heads, strict=False):
        subject = _subject_for(fate, head)
        yield from (f"commit: {subject}", f"round: pushed `{subject}`")
        yield "line: theirs" if fate in CONFLICTS else f"line: {subject}"
        if fate in (LATE_CONFLICT, REVIEW):
            yield f"last word: ready at {head}"
        if fate == REVIEW:
            yield f"review reply: {_REPLY}"
        if fate == RED_WITH_A_COMMENT:
            yield "answer in the pull request"
    if story.stops_since:
        yield from (f"{what}: stopped, since {story.stops_since}" for what in ("status", "last word"))
    else:
        yield "marked ready"
        yield from (f"{what}: ready at {heads[len(story.fates) - 1]}" for what in ("status", "last word"))


def _subject_for(fate, head):
    if fate in CONFLICTS:
        return "Merge main"
    return "Follow the review" if fate == REVIEW else f"Mend {head}"


def _on_the_branch(job, pull):
    git = pull.repo.git
    of_the_base = {commit.sha for commit in git.history("main")}
    for commit in git.history(pull.head):
        if commit.sha not in of_the_base:
            yield f"commit: {commit.message.splitlines()[0]}"
    files = git.files(pull.head)
    for path, first_text in first_files(job.number).items():
        yield from (f"line: {line}" for line in files[path][1].replace(first_text, "", 1).splitlines())


def _in_a_comment(job, comment):
    """Yields what one of the bot's comments tells. A notice of an outage may come or not."""
    body, first_line = comment.body, _first_line(comment)
    if first_line.startswith("**The job**"):
        yield "status comment"
        yield from (
            f"round: {end}" for end in re.findall(r"^- Round \d+, for .*?: (pushed .*)", body, re.MULTILINE)
        )
        if ready := re.search(r"is ready: (\w{7})", first_line):
            yield f"status: ready at {ready[1]}"
        elif "has stopped" in first_line:
            yield f"status: {_why_stopped(job, first_line)}"
    elif "is ready for review" in first_line:
        yield f"last word: ready at {re.search(r'Checks at (.{7})', body)[1]}"
    elif "The job has stopped" in first_line:
        yield f"last word: {_why_stopped(job, first_line)}"
    elif "Waiting for approval" in body:
        yield "request for approval"
    elif ") is done" in body:
        yield "approval is done"
    elif _ANSWER in body:
        yield "answer"
    elif "no need to ask again" not in body:
        yield f"comment: {first_line}"


def _why_stopped(job, line):
    why, expected = line.partition("since ")[2], job.story.stops_since
    return f"stopped, since {expected if expected and why.startswith(expected) else why}"


def _first_line(comment):
    return comment.body.partition("\n")[0]


def _is_ours(comment):
    return comment.author.login.startswith("helper")
