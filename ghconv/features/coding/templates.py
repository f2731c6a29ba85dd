"""Holds the text of a pull request to the repository's template."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from ghconv.agent.guidance import Guidance
from ghconv.agent.tags import cut, tag
from ghconv.agent.tool import Classified
from ghconv.agent.turn import Earlier, Turn, TurnState
from ghconv.domain.errors import GitHubError
from ghconv.domain.files import File
from ghconv.domain.threads import Repo
from ghconv.features.forgetting.removal import words_of
from ghconv.features.lookups.workspace import workspace_of
from ghconv.text.code import HTML_COMMENT
from ghconv.workspace.worktree import WorkTree

TEMPLATES = [
    f"{folder}pull_request_template{ending}"
    for folder in (".forgejo/", ".gitea/", ".github/", "", "docs/")
    for ending in (".md", ".txt", "")
]
_HEADING_OR_BOX = re.compile(r"#{1,6} .+|\*\*[^*]+\*\*:?|[-*+] \[[ xX]\] .+")
_LIKE_A_PART = re.compile(r"^[ \t]*((?:#{1,6} |\*\*|[-*+] \[[ xX]\] ).+)", re.MULTILINE)
_TICK = re.compile(r"\[[xX]\]")
_TEMPLATE_TAG = re.compile(r'<gh-template repo_id="(\d+)"')
_HOW_TO_FILL_IT_IN = "Keep each heading and box, tick only what you have done, and leave out its comments."
_AHEAD = f"If you open a pull request for this, it must follow this template. {_HOW_TO_FILL_IT_IN}"
_WRITE_IT_AGAIN = (
    "Nothing was done yet, since this repository has a template for pull requests. Call this tool again with "
    f"a body that follows it. {_HOW_TO_FILL_IT_IN}"
)
_ADD_THESE = "Nothing was done yet, since the body lacks these parts of the template. Call this tool again."


@dataclass(frozen=True)
class _Templates(TurnState):
    """Remembers what the model has been told of each repository's template."""

    shown: set[int]
    """The ids of the repositories whose template the model has been given, if they have one."""
    insisted_on: set[int] = field(default_factory=set)
    """The ids of the repositories for which a pull request's text was turned back in this turn."""

    @classmethod
    def begin(cls, turn: Turn) -> Self:
        earlier = turn.state(Earlier).shown
        return cls({int(repo_id) for text in earlier for repo_id in _TEMPLATE_TAG.findall(text)})


async def template_ahead(turn: Turn) -> str:
    """Returns the template as soon as the model has looked at the code.

    It often asks for tests or a changelog, and the very next response may hold all of the work.
    """
    told = []
    for work in workspace_of(turn).opened:
        repo = work.origins.repo
        with suppress(GitHubError):  # The call has done its work, so that must be told.
            if repo.id not in turn.state(_Templates).shown and await _may_become_a_pull(turn, work):
                if template := await _template_of(turn, repo):
                    told.append(_shown(_AHEAD, repo, template, turn.room // 2))
                turn.state(_Templates).shown.add(repo.id)
    return "\n\n".join(told)


async def _may_become_a_pull(turn: Turn, work: WorkTree) -> bool:
    if turn.repos.is_in_a_pull_of(work.origins.repo):
        # It must have left the pull request's branch, as for a backport. A commit there names that branch.
        return bool(work.saved.ref) and work.saved.ref != (await work.origins.start()).branch
    return turn.repos.is_home(work.origins.repo) or turn.thread is None or work.has_changes


async def ask_to_follow(turn: Turn, repo: Repo, body: str) -> Classified | None:
    """Turns back a body that does not follow the template. That is done once, since parts may be optional."""
    state = turn.state(_Templates)
    if repo.id in state.insisted_on or not (template := await _template_of(turn, repo)):
        return None
    wanted, given = _parts_of(template.text), [words_of(each) for each in _LIKE_A_PART.findall(body)]
    missing = [part for part in wanted if not any(words_of(_TICK.sub("", part)) <= line for line in given)]
    # A template with no heading and no box is followed by whoever has read it.
    if not missing and (wanted or repo.id in state.shown):
        return None
    if repo.id in state.shown:
        told = _shown(_ADD_THESE, repo, replace(template, text="\n".join(missing)), turn.room)
    else:
        told = _shown(_WRITE_IT_AGAIN, repo, template, turn.room)
    state.insisted_on.add(repo.id)
    state.shown.add(repo.id)
    return Classified(told, has_failed=True)


def _parts_of(template: str) -> list[str]:
    """Returns the lines that are headings or boxes. One that only begins in bold is a remark."""
    lines = map(str.strip, HTML_COMMENT.sub("", template).splitlines())
    return [line for line in lines if _HEADING_OR_BOX.fullmatch(line)]


async def _template_of(turn: Turn, repo: Repo) -> File | None:
    await turn.readable(repo.name)
    if turn.repos.is_home(repo):
        return await turn.state(Guidance).first_of(TEMPLATES)
    return await Guidance(turn.github, repo.name, turn.settings.secrets()).first_of(TEMPLATES)


def _shown(advice: str, repo: Repo, template: File, room: int) -> str:
    return f"{advice}\n{tag('template', cut(template.text, room), repo_id=repo.id, path=template.path)}"
