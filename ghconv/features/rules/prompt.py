"""Writes what the model is told of a rule that has been set off."""

from collections.abc import Sequence

from ghconv.agent.tags import tag
from ghconv.domain.issues import Issue, Label
from ghconv.domain.messages import Message, Opened
from ghconv.features.conversation.prompt import NOTHING
from ghconv.features.issues.labels import label_lines
from ghconv.features.rules.events import for_the_model

_UNASKED = f"""\
Nobody has asked you. {{what}} That has set off a rule of the maintainers', which is the request below. This \
thread is {{url}}, and {{labels}}.

Whoever is in this thread will see your answer, so write only what helps them, and speak to \
them and not about the rule. You cannot speak for the maintainers, so promise nothing. If you have nothing \
to add, answer with the one word {NOTHING}, and no comment is posted.

A write waits for a member, so ask for one only if the rule calls for it. {{rights}}"""
_LABELS = "github_label adds these labels to this thread at once, even if you post nothing, and no others:"
_TRIAGE = """\
To look for duplicates, search the issues, open and closed, with two or three key words at a time, and try \
more than one wording. Read an issue before you call it a duplicate, and name it as #N. Also grep the \
changelog, since it may be mended or built already. An answer to the reporter's question is welcome. Ask \
them only for what a maintainer would need and the issue does not give."""
_ANSWERING = """\
Before you answer a question, grep the documentation and the code, and search the discussions and the issues \
with two or three key words at a time. Say where your answer comes from. Do not guess."""


def rule_tag(message: Message, issue: Issue, labels: Sequence[Label]) -> str:
    """`labels` are those that the rule lists and the repository has."""
    has = f"has the labels {', '.join(issue.labels)}" if issue.labels else "has no labels"
    rights = f"{_LABELS}\n{label_lines(labels)}" if labels else "You may add no label."
    text = _UNASKED.format(what=for_the_model(message), url=issue.url, labels=has, rights=rights)
    if isinstance(message.what, Opened) and not issue.is_pull:
        text += f"\n\n{_ANSWERING if issue.is_discussion else _TRIAGE}"
    return tag("event", text)
