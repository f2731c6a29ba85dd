"""Keeps our words from closing issues, since a forge acts on a keyword such as `fixes #7` at a merge."""

import re

from ghconv.event_loop import off_loop
from ghconv.text.code import mask_code, sub_prose

_CLOSES = "clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed)"
_REOPENS = "reopen(?:s|ed)?"
_REPO = r"(?:[\w.-]{1,100}/[\w.-]{1,100})?"
_SITE = r"https?://\S{1,300}"
_ON_PURPOSE = "(?:closes|fixes|resolves) #"


def _before(keywords: str, reference: str) -> str:
    """Returns a pattern for a keyword and the gap after it, where a reference to a thread follows."""
    return rf"(?<![a-z])(?:{keywords})[\s:*_]{{0,20}}+(?=[\[<]?(?:{reference}))"


# https://docs.github.com/issues/tracking-your-work-with-issues/linking-a-pull-request-to-an-issue
_ON_GITHUB = re.compile(_before(_CLOSES, rf"{_REPO}\\?#\d|GH-\d|{_SITE}/(?:issues|pull)/\d"), re.IGNORECASE)

# https://docs.gitea.com/usage/automatically-linked-references#actionable-references-in-pull-requests-and-commit-messages
_ANY_THREAD = rf"{_REPO}\\?[#!]\d|{_SITE}/(?:issues|pulls)/\d"
_A_PULL = rf"{_REPO}\\?!\d|{_SITE}/pulls/\d"
_IN_GITEAS_COMMENTS = re.compile(_before(f"{_CLOSES}|{_REOPENS}", _ANY_THREAD), re.IGNORECASE)
_IN_GITEAS_CHANGES = re.compile(
    f"{_before(_REOPENS, _ANY_THREAD)}|{_before(_CLOSES, _A_PULL)}", re.IGNORECASE
)


def without_closing(text: str, own_number: int | None) -> str:
    """Breaks up closing keywords, since merging `We won't resolve #7` would close issue 7.

    Only a line such as `Fixes #12`, in thread 12, stays.
    """
    pieces = re.split(rf"(^{_ON_PURPOSE}{own_number}\.?$)", text, flags=re.IGNORECASE | re.MULTILINE)
    pieces[::2] = [_ON_GITHUB.sub(lambda keyword: _broken_up(keyword[0]), piece) for piece in pieces[::2]]
    return "".join(pieces)


def closed_by(text: str) -> int | None:
    """Returns the number in a line such as `Fixes #12`, if the text has one."""
    found = re.search(rf"^{_ON_PURPOSE}(\d{{1,9}})\.?\r?$", text, re.IGNORECASE | re.MULTILINE)
    return int(found[1]) if found else None


async def harmless_comment(text: str) -> str:
    """Breaks up the keywords in a comment for Gitea, which at a merge acts on the comments too."""
    if not _IN_GITEAS_COMMENTS.search(text):
        return text
    return sub_prose(_IN_GITEAS_COMMENTS, _broken_up, text, await off_loop(mask_code, text))[0]


def harmless_change(text: str) -> str:
    """Breaks up `reopens #7` and `fixes !7`, on which only Gitea acts, in a commit or a pull request."""
    return _IN_GITEAS_CHANGES.sub(lambda keyword: _broken_up(keyword[0]), text)


def _broken_up(keyword: str) -> str:
    return f"{keyword.rstrip()} issue "
