"""The tools that list and apply labels, and the means to tell ghconv's own labelling from a person's."""

from collections.abc import Sequence
from datetime import timedelta
from difflib import get_close_matches

from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.agent.tool import Classified, Number, RepoName, Write, tool
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.db.rows import IS_REPLY, find_effects
from ghconv.db.tables import effects
from ghconv.domain.errors import DeniedError
from ghconv.domain.issues import Label
from ghconv.domain.messages import Message
from ghconv.engine.posts import address_of
from ghconv.features.issues.effects import IssueUpdate
from ghconv.github.arguments import invalid
from ghconv.intake.admission import is_same_label

_OWN_LABEL_WITHIN = timedelta(minutes=1)


@tool(visitors_too=True)
async def github_list_labels(turn: Turn, repo: RepoName = None) -> Classified:
    """List a repository's labels, with what each is for."""
    labels = await turn.github.labels((await turn.readable(repo)).name)
    return Classified(turn.fit(label_lines(labels), turn.room) or "There are no labels.")


@tool(writes=True)
async def github_label(
    turn: Turn, number: Number = None, add: Sequence[str] = (), remove: Sequence[str] = ()
) -> Write:
    """Add or remove labels on an issue or pull request. Only labels that exist can be added."""
    add, remove = ([name.strip() for name in names if name.strip()] for names in (add, remove))
    if not (add or remove):
        raise invalid("Give add or remove.")
    target = await turn.repos.writable(None)
    issue = await turn.repos.issue(target, number)
    if (rule := turn.repos.rule) and not all(map(rule.lists, (*add, *remove))):
        may_use = f"only these labels: {', '.join(rule.labels)}" if rule.labels else "no label"
        raise DeniedError(f"nothing was changed, since this rule may use {may_use}")
    # GitHub would make a label that does not exist.
    existing = [label.name for label in await turn.github.labels(target.name)]
    added, removed = (_as_spelled(names, existing) for names in (add, remove))
    if set(added) & set(removed):
        raise invalid("A label cannot be both added and removed.")
    return Write(
        IssueUpdate(**address_of(issue.ref_in(target.name)), add_labels=added, remove_labels=removed)
    )


def label_lines(labels: Sequence[Label]) -> str:
    return "\n".join(f"{label.name}: {label.description}".removesuffix(": ") for label in labels)


def _as_spelled(names: Sequence[str], existing: Sequence[str]) -> tuple[str, ...]:
    """Returns the repository's own spelling of each name, or raises if it has no such label."""
    spellings = {name.casefold(): name for name in existing}
    for name in names:
        if name.casefold() not in spellings:
            near = [spellings[each] for each in get_close_matches(name.casefold()[:100], spellings)]
            hint = f"The nearest are: {', '.join(near)}" if near else "github_list_labels names them all"
            raise DeniedError(f"nothing was changed, since there is no label {name[:100]!r}. {hint}")
    return tuple(dict.fromkeys(spellings[name.casefold()] for name in names))


async def is_own_label(database: Database, access: Access, added: Message, label: str) -> bool:
    """Says whether ghconv added a label, so that it never sets itself off.

    With a person's token, only the store can tell.
    """
    if await access.bot.is_own_account(added.author):
        return True
    is_the_owners = added.author.is_same(await access.github.me())
    return is_the_owners and await database.read(lambda db: _we_added(db, added, label))


def _we_added(db: Connection, message: Message, label: str) -> bool:
    at, thread = message.created_at, message.thread
    near = effects.c.sent_at.between(at - _OWN_LABEL_WITHIN, at + _OWN_LABEL_WITHIN)
    for effect in find_effects(db, near, ~IS_REPLY):
        added = effect.operation.labels_added_to(thread.number)
        if effect.operation.repo == thread.repo.name and any(is_same_label(name, label) for name in added):
            return True
    return False
