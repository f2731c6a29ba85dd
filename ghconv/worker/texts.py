"""What ghconv posts in its own words."""

from collections.abc import Sequence

from ghconv.domain.people import OPERATOR, Person, Role
from ghconv.domain.threads import ThreadRef
from ghconv.reviews.findings import Unread
from ghconv.reviews.texts import not_read

REFUSALS = {
    Role.STRANGER: (
        "Sorry, @{login}, I only take requests from members of this project. "
        "To get access, ask a maintainer to add you."
    ),
    Role.VIEWER: (
        "Sorry, @{login}, your role here is viewer, which cannot start work. "
        "A member can ask me on your behalf."
    ),
}
NOTICE = (
    "Sorry, {asker}, I could not answer this: {why}. "
    "Ask me again, or ask whoever runs me to retry it with `ghconv sessions retry`."
)
DELAY = "Sorry, {asker}, this is over today's budget. I will answer after it resets at 00:00 UTC."
DELAY_UNTIL_RAISED = "Sorry, {asker}, this is over a whole day's budget. I will answer once that is raised."
REASONING = "{answer}\n\n<details>\n<summary>Reasoning</summary>\n\n{reasoning}\n\n</details>"
APPROVAL = (
    "**Waiting for approval:** `{tool}`, because {why}.\n\n{arguments}\n\n"
    "To run exactly this, comment `@{name} /approve {id}`. To drop it, `@{name} /deny {id}`."
)
APPROVAL_TOO_LONG = (
    "**Waiting for approval:** `{tool}`. It is too long to show here, so it can be approved only in the "
    "terminal: `ghconv approvals show {id}`."
)
REPEATS_STAY = (
    "Findings that may repeat an earlier one stay held. To publish them, name them: `/publish {ids}`."
)
NOT_REVIEWABLE = "I review only open pull requests."
HELP = """\
Mention me to ask a question or to have something done. I also take these commands, each in a line of its own:

| Command | Does |
|---|---|
| `@{name} /status` | Shows what I am doing here, and what waits for a person |
| `@{name} /review` | Reviews this pull request, and holds the findings for a person |
| `@{name} /publish` | Posts the held findings as one review |
| `@{name} /approve ID`, `/deny ID` | Decides on a write that waits |
| `@{name} /stop` | Stops what I am working on here |
| `@{name} /close`, `/reopen` | Closes or reopens this thread (admins) |
| `@{name} /forget` | Erases what I remember of this thread (admins) |"""


def review_report(thread: ThreadRef, sha: str, read: int, unread: Sequence[Unread], held: int) -> str:
    """`read` counts the files that were read to a normal end. "No findings" is said only of those."""
    holding = f"am holding {some(held, 'finding')} for a person to read: `ghconv reviews show {thread}`"
    if not read:
        why = "" if unread else ", since it changes no file"
        text = f"I could review nothing of {sha[:7]}{' to the end, but ' + holding if held else why}."
    elif any(each.kind == "lost finding" for each in unread):
        found = holding if held else "could not record what I found"
        text = f"I reviewed {some(read, 'file')} of {sha[:7]} and {found}."
    elif unread:
        found = holding if held else "found nothing there"
        text = f"I reviewed only {some(read, 'file')} of {sha[:7]} and {found}."
    else:
        text = f"I reviewed {sha[:7]} and {holding if held else 'have no findings to hold'}."
    return f"{text}\n\n{not_read(unread)}" if unread else text


def some(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def address(person: Person) -> str:
    """Someone on GitHub may have the login that stands for the terminal."""
    return person.login if person == OPERATOR else f"@{person.login}"
