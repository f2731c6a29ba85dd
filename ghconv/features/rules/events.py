"""Holds all that rules know of each event: whether a rule is about it, how it is told, and how it is tried.

A new event has its type in `domain/messages.py`, and a case in each function here.
"""

from collections.abc import Sequence
from typing import assert_never

from ghconv.domain.issues import Issue
from ghconv.domain.messages import (
    Act,
    Assigned,
    CiFailed,
    LabelAdded,
    MadeReady,
    Message,
    On,
    Opened,
    Pushed,
    Scheduled,
)
from ghconv.domain.people import OPERATOR, Person
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.intake.admission import is_same_label
from ghconv.settings.rules import Rule

_ONLY_FOR = {
    On.ISSUE_OPENED: ("issue",),
    On.DISCUSSION_OPENED: ("discussion",),
    On.PULL_REQUEST_OPENED: ("pull request",),
    On.PULL_REQUEST_PUSHED: ("pull request",),
    On.LABEL_ADDED: ("issue", "pull request"),
    On.ASSIGNED: ("issue", "pull request"),
}


def is_about(rule: Rule, message: Message) -> bool:
    """Says whether a message is the event that a rule names, in whichever repository."""
    if rule.event is not message.rule_event:
        return False
    match message.what:
        case LabelAdded(label):
            return is_same_label(label, rule.label)
        case CiFailed(branch=branch) if branch:
            return rule.has_thread(message.thread.number)
        case Scheduled(name):
            return rule.name == name
    return True


def is_still_about(rule: Rule, message: Message) -> bool:
    """Says whether a rule is still about the message that has set it off.

    A task follows its thread to a discussion, whose number is not the one that the rule names.
    """
    what = message.what
    if rule.event is On.CI_FAILED and isinstance(what, CiFailed) and what.branch:
        return rule.thread is not None
    return is_about(rule, message)


def shares_a_review(rule: Rule) -> bool:
    """Says whether a rule reviews each head commit, which is done once however many such rules there are."""
    return rule.reviews and rule.event in (On.PULL_REQUEST_OPENED, On.PULL_REQUEST_PUSHED)


def focus_of(rules: Sequence[Rule]) -> str:
    """Returns all that these rules ask a review to look at."""
    return " ".join(rule.words for rule in rules if rule.reviews and rule.words)


def is_told_in_the_rules_thread(message: Message) -> bool:
    """Says whether the thread is only the place that the rule's settings name, and not what it is about."""
    what = message.what
    return isinstance(what, Scheduled) or (isinstance(what, CiFailed) and bool(what.branch))


def in_a_verdict(message: Message) -> str | None:
    """Puts into a verdict's words an event that only rules hear of."""
    match message.what:
        case LabelAdded(label):
            return f"the label {label[:50]} was added"
        case Assigned(login):
            return f"{login} was assigned"
        case MadeReady():
            return "it became ready for review"
        case Pushed(sha):
            return f"{sha[:7]} was pushed"
        case CiFailed(sha):
            return f"CI failed at {sha[:7]}"
        case Scheduled():
            return "a time on a schedule has come"
    return None


def for_the_model(message: Message) -> str:
    """Returns the sentence that tells the model what has set a rule off."""
    who, thing = message.author.login, message.thread.noun
    match message.what:
        case Opened():
            return f"{who} has opened this {thing}."
        case LabelAdded(label):
            return f"{who} has added the label {label} to this {thing}."
        case Assigned():
            return f"{who} has assigned this {thing} to you."
        case MadeReady():
            return f"{who} has marked this pull request as ready for review."
        case Pushed(sha):
            return f"This pull request has been pushed to, and its head is now {sha}."
        case CiFailed(sha, branch):
            where = f"the branch {branch}" if branch else "this pull request"
            return f"A workflow has failed on {where}, at {sha}: {message.url}."
        case Scheduled():
            return f"It is {message.created_at:%A, %Y-%m-%d, %H:%M} UTC, which is a time on a schedule."
    raise ValueError(f"{message.kind} sets off no rule")


async def for_a_trial(
    github: GitHub, rule: Rule, repo: Repo, issue: Issue, *, is_named: bool
) -> Message | str:
    """Makes up the event that would set a rule off in a thread, or says why there is none."""
    thread, me = issue.thread(repo), (await github.me()).login

    def made_up(act: Act, by: Person = OPERATOR) -> Message:
        # It has the thread's own date, so that the rehearsal hides all that ghconv has said there.
        return act.message(thread, by, issue.created_at, issue.url)

    if thread.noun not in (nouns := _ONLY_FOR.get(rule.event, (thread.noun,))):
        return f"it is for {' and '.join(f'{noun}s' for noun in nouns)}"
    force = f"To try it anyway, add --rule {rule.name}"
    match rule.event:
        case On.ISSUE_OPENED | On.DISCUSSION_OPENED | On.PULL_REQUEST_OPENED:
            return issue.opening(repo)
        case On.PULL_REQUEST_PUSHED:
            return made_up(Pushed((await github.pull(thread.ref)).head_sha), issue.author)
        case On.LABEL_ADDED:
            if is_named or str(rule.label).casefold() in map(str.casefold, issue.labels):
                return made_up(LabelAdded(str(rule.label)))
            return f"it lacks the label {rule.label}. {force}"
        case On.ASSIGNED:
            if is_named or me in issue.assignees:
                return made_up(Assigned(me))
            return f"{me} is not assigned. {force}"
        case On.SCHEDULE:
            if rule.has_thread(issue.number):
                return made_up(Scheduled(rule.name))
            return f"its thread is {rule.thread}"
        case On.CI_FAILED:
            if issue.is_pull:
                return made_up(CiFailed((await github.pull(thread.ref)).head_sha), issue.author)
            if rule.has_thread(issue.number):
                head = await github.branch_head(repo.name, repo.default_branch)
                return made_up(CiFailed(str(head), repo.default_branch))
            return f"it is for pull requests and {rule.thread}" if rule.thread else "it is for pull requests"
    assert_never(rule.event)
