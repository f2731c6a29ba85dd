"""Holds the text of a pull request to the repository's template."""

import re

from ghconv.agent.guidance import Guidance
from ghconv.agent.tags import cut, tag
from ghconv.agent.tools.tool import Classified
from ghconv.agent.turn import Turn
from ghconv.domain.threads import Repo
from ghconv.edits.removal import words_of
from ghconv.markdown.code import HTML_COMMENT

_PLACES = [
    f"{folder}pull_request_template{ending}"
    for folder in (".github/", "", "docs/")
    for ending in (".md", ".txt", "")
]
_HEADING_OR_BOX = re.compile(r"^[ \t]*(?:#{1,6} |\*\*|[-*+] \[[ xX]\] )(.+)", re.MULTILINE)
_WRITE_IT_AGAIN = (
    "Nothing was done yet, since you have not seen this repository's template for pull requests. Do what it "
    "asks, and call this tool again. The body may stay as it is if it follows the template already. Tick a "
    "box only for what you have done, and leave out the template's comments."
)


async def ask_to_follow(turn: Turn, repo: Repo, body: str) -> Classified | None:
    """Returns the template, if the body does not follow it and the model has not been shown it in this turn.

    It is shown only once, since a template may well say that a part can be left out.
    """
    if repo.id in turn.templates_shown:
        return None
    await turn.readable(repo.name)
    template = await Guidance(turn.github, repo.name, turn.settings.secrets()).first_of(_PLACES)
    if template is None or follows(body, template.text):
        return None
    turn.templates_shown.add(repo.id)
    return Classified(
        f"{_WRITE_IT_AGAIN}\n{tag('template', cut(template.text, turn.room), path=template.path)}"
    )


def follows(body: str, template: str) -> bool:
    """Says whether a body has each heading and box. A template with none must be read to be followed."""
    wanted = _HEADING_OR_BOX.findall(HTML_COMMENT.sub("", template))
    lines = [words_of(line) for line in _HEADING_OR_BOX.findall(body)]
    return bool(wanted) and all(any(words_of(each) <= line for line in lines) for each in wanted)
