"""Defines an `[[on]]` table, which is a rule that starts work without being asked."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ghconv.domain.clock import now
from ghconv.domain.errors import UsageError
from ghconv.domain.messages import On
from ghconv.domain.threads import ThreadRef, matches
from ghconv.settings import values
from ghconv.settings.values import BlankIsUnset, CommaSeparated, Table

_REVIEW, _FINISH = "/review", "/finish"


_ONLY_WITH = {"label": [On.LABEL_ADDED], "cron": [On.SCHEDULE], "thread": [On.SCHEDULE, On.CI_FAILED]}
_REQUIRED = {On.LABEL_ADDED: ["label"], On.SCHEDULE: ["cron", "thread"]}
_EXAMPLES = {"label": '"needs-repro"', "cron": '"0 9 * * mon"', "thread": '"acme/widgets#12"'}


def _event(text: Any) -> Any:
    if isinstance(text, list):
        raise ValueError("a rule has one event. Write another [[on]] for each of the others")
    name, known = str(text).strip().lower(), [event.value for event in On]
    if name not in known:
        nearest = get_close_matches(name, known, n=1, cutoff=0)[0]
        raise ValueError(f"there is no such event. Did you mean {nearest}? The events are {', '.join(known)}")
    return name


def _name(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,40}", text, re.ASCII):
        raise ValueError("write up to 40 letters from a to z, digits, - or _, such as triage")
    return text.lower()


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError  # Most settings have no schedule, and every command loads them.

    remedy = f"Write the minute, hour, day, month and weekday, such as {_EXAMPLES['cron']}"
    if len(fields := text.split()) != 5:
        raise ValueError(f"it must have five fields. {remedy}")
    try:
        CronSim(" ".join(fields), now())
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}. {remedy}") from None
    return " ".join(fields)


class Rule(Table):
    event: Annotated[On, BeforeValidator(_event)]
    do: str = Field(min_length=1, max_length=20_000)
    name: Annotated[str, AfterValidator(_name)] = ""
    """The rule's start, limits and spend are stored under this. `with_names` fills in a missing one."""
    repos: values.RepoPatterns = ()
    labels: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], CommaSeparated] = ()
    bots: values.Logins = ()
    run: bool = False
    daily_limit: int = Field(50, ge=0)
    categories: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], CommaSeparated] = ()
    label: Annotated[str | None, BlankIsUnset] = None
    cron: Annotated[Annotated[str, AfterValidator(_cron)] | None, BlankIsUnset] = None
    thread: Annotated[str | int | None, BlankIsUnset] = None
    """The thread in which the rule works. `with_names` spells it out as `owner/repo#N`."""

    @field_validator("do")
    @classmethod
    def _no_other_command(cls, do: str) -> str:
        if re.match(r"@\S+\s+/\w+(?!\S)", do):
            raise ValueError(f'a rule needs no mention. Write do = "{_REVIEW}", or say in words what to do')
        first = do.split()[0]
        if re.fullmatch(r"/\w+", first) and first.lower() not in (_REVIEW, _FINISH):
            raise ValueError(
                f'a rule can give only the commands "{_REVIEW}" and "{_FINISH}". Say the rest in words'
            )
        return do

    @model_validator(mode="after")
    def _keys_fit_the_event(self) -> Self:
        for key in _REQUIRED.get(self.event, ()):
            if getattr(self, key) is None:
                raise ValueError(f"the event {self.event} needs a {key}, as in {key} = {_EXAMPLES[key]}")
        for key, events in _ONLY_WITH.items():
            if getattr(self, key) is not None and self.event not in events:
                hint = " The labels that it may apply go in labels." if key == "label" else ""
                raise ValueError(f"{key} is only for the event {' or '.join(events)}.{hint} Take it out")
        if self.categories and self.event is not On.DISCUSSION_OPENED:
            raise ValueError(f"categories is only for the event {On.DISCUSSION_OPENED}. Take it out")
        if self.reviews and self.event in (On.ISSUE_OPENED, On.DISCUSSION_OPENED, On.CI_FAILED, On.SCHEDULE):
            raise ValueError(f"the event {self.event} cannot start a review. Say in words what to do")
        if self.finishes and self.event not in (On.LABEL_ADDED, On.ASSIGNED):
            raise ValueError(
                f"a job needs a member who asks for it, so use the event {On.LABEL_ADDED} or {On.ASSIGNED}"
            )
        return self

    @property
    def reviews(self) -> bool:
        return self.do.split()[0].lower() == _REVIEW

    @property
    def finishes(self) -> bool:
        return self.do.split()[0].lower() == _FINISH

    @property
    def words(self) -> str:
        """Returns what follows its command, such as what a review is to look at."""
        return "".join(self.do.split(maxsplit=1)[1:]).strip()

    @property
    def thread_ref(self) -> ThreadRef | None:
        return ThreadRef.parse(str(self.thread)) if self.thread else None

    def has_thread(self, number: int) -> bool:
        """Says whether its `thread` has this number, which is in the one repository that it is for."""
        return self.thread_ref is not None and self.thread_ref.number == number

    def is_for(self, repo: str) -> bool:
        return not self.repos or any(matches(pattern, repo) for pattern in self.repos)

    def lists(self, label: str) -> bool:
        """Says whether it may apply this label."""
        return label.casefold() in (each.casefold() for each in self.labels)


def is_same_category(one: str, other: str) -> bool:
    """Compares two discussion categories, each given by its name or its slug, as in Q&A and q-a."""
    first, second = (re.findall(r"[^\W_]+", name.casefold()) or [name] for name in (one, other))
    return first == second


def with_names(rules: Sequence[Rule], allowed_repos: Sequence[str]) -> tuple[Rule, ...]:
    """Gives each rule a name of its own, and ties one that has a `thread` to that thread's repository."""
    taken = Counter(rule.name for rule in rules if rule.name)
    if twice := next((name for name, count in taken.items() if count > 1), None):
        raise ValueError(f"two rules have the name {twice}. Change one")
    named = []
    for rule in rules:
        name = rule.name or _free_name(rule, taken)
        taken[name] += 1
        changes: dict[str, object] = {"name": name}
        if rule.thread is not None:
            ref = _thread_of(rule, allowed_repos, name)
            changes |= {"thread": str(ref), "repos": (ref.repo.lower(),)}
        named.append(rule.model_copy(update=changes))
        for pattern in named[-1].repos:
            if allowed_repos and not values.overlaps(pattern, allowed_repos):
                raise ValueError(
                    f"the rule {name} is for {pattern}, which is not in allowed_repos. Add it there"
                )
    return tuple(named)


def _free_name(rule: Rule, taken: Counter[str]) -> str:
    label = re.sub(r"[^a-z0-9]+", "-", (rule.label or "").lower()).strip("-")[:20]
    plain = f"{rule.event}-{label}".rstrip("-")
    numbered = (f"{plain}-{number}" for number in range(2, len(taken) + 3))
    return next(name for name in (plain, *numbered) if name not in taken)


def _thread_of(rule: Rule, allowed_repos: Sequence[str], name: str) -> ThreadRef:
    """Returns a rule's thread, which must be in the one repository that the rule is for.

    What happens in one repository is never told in another, which may have other readers.
    """
    text, repos = str(rule.thread), rule.repos or allowed_repos
    if text.removeprefix("#").isdecimal() and len(repos) == 1:
        text = f"{repos[0]}#{text.removeprefix('#')}"
    try:
        ref = ThreadRef.parse(text)
    except UsageError:
        raise ValueError(
            f"write the thread of the rule {name} in full, as in {_EXAMPLES['thread']}"
        ) from None
    if rule.repos not in ((), (ref.repo.lower(),)):
        remedy = f'Write repos = ["{ref.repo}"], and another rule for each other repository'
        raise ValueError(f"the rule {name} has a thread in {ref.repo}, so it is for that one alone. {remedy}")
    return ref
