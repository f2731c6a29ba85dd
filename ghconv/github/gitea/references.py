"""Keeps our words from closing issues in the ways that only Gitea has."""

import re

from ghconv.offloading import off_loop
from ghconv.text.code import mask_code, sub_prose

# https://docs.gitea.com/usage/automatically-linked-references#actionable-references-in-pull-requests-and-commit-messages
_CLOSES, _REOPENS = "clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed)", "reopen(?:s|ed)?"
_REPO = r"(?:[\w.-]{1,100}/[\w.-]{1,100})?"
_ANY = rf"[\[<]?(?:{_REPO}\\?[#!]\d|https?://\S{{1,300}}/(?:issues|pulls)/\d)"
_A_PULL = rf"[\[<]?(?:{_REPO}\\?!\d|https?://\S{{1,300}}/pulls/\d)"
_GAP = r"[\s:*_]{0,20}+"
_IN_A_COMMENT = re.compile(rf"(?<![a-z])(?:{_CLOSES}|{_REOPENS}){_GAP}(?={_ANY})", re.IGNORECASE)
_IN_A_CHANGE = re.compile(
    rf"(?<![a-z])(?:(?:{_REOPENS}){_GAP}(?={_ANY})|(?:{_CLOSES}){_GAP}(?={_A_PULL}))", re.IGNORECASE
)


async def harmless_comment(text: str) -> str:
    """When a pull request is merged, Gitea also acts on a `fixes #7` in any of its comments."""
    if not _IN_A_COMMENT.search(text):
        return text
    return sub_prose(_IN_A_COMMENT, _broken_up, text, await off_loop(mask_code, text))[0]


def harmless_change(text: str) -> str:
    """Breaks up `reopens #7` and `fixes !7` in a commit's message or a pull request's text."""
    return _IN_A_CHANGE.sub(lambda keyword: _broken_up(keyword[0]), text)


def _broken_up(keyword: str) -> str:
    return f"{keyword.rstrip()} issue "
