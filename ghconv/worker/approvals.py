"""A person's decision on a write that waits. It is the same in a thread and in the terminal."""

from ghconv.access import gates
from ghconv.access.editors import editors_of
from ghconv.approvals import showing as arguments
from ghconv.commands.parsing import ids_of, read_comment
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import Code, DeniedError, GitHubError
from ghconv.domain.messages import StoredMessage
from ghconv.domain.operations import NewCommit, NewPull
from ghconv.domain.people import OPERATOR, Role
from ghconv.domain.sessions import LiveThread
from ghconv.domain.threads import ThreadRef
from ghconv.offloading import off_loop, yielding
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker.crew import Crew


async def decide(
    store: Store, settings: Settings, effect_id: str, *, approve: bool, command: StoredMessage | None = None
) -> Effect:
    """By the author of `command`, or without one by the operator.

    `settings` are those of all repositories.
    """
    effect = await store.effects.get(effect_id)
    if effect is None or not effect.waits_because or (command and effect.thread_id != command.thread_id):
        raise DeniedError(f"there is no approval {effect_id}" + (" in this thread" if command else ""))
    if approve and effect.state is EffectState.WAITING:
        _check_rules(effect, settings, (command.role or Role.UNKNOWN) if command else Role.ADMIN)
        if command and not effect.shown:
            raise DeniedError(
                f"{effect.id} was not shown here whole, so it can be approved only in the terminal"
            )
        await _check_order(store, effect)
    by = command.message.author if command else OPERATOR
    if not await store.effects.decide(effect, approve=approve, by=by.login, stored=command):
        effect = await store.effects.get(effect_id) or effect
        state = effect.state if effect.state.settled else "approved"
        why = f": {effect.outcome}" if effect.outcome and effect.state is not EffectState.DONE else ""
        raise DeniedError(f"{effect.id} is {state} already{why}")
    return effect


def _check_rules(effect: Effect, settings: Settings, role: Role) -> None:
    """Only one who could have asked for it, under the rules as they are now."""
    target = effect.operation.repo
    home = ThreadRef.parse(effect.thread).repo if effect.thread else target
    for repo in (home, target):
        if why := gates.denial(
            gates.Permit(effect.tool, True, effect.admins_only), role, settings.for_repo(repo)
        ):
            raise DeniedError(why)
    if not settings.allows(home) or not (effect.at_home or gates.is_shared(target, settings.for_repo(home))):
        raise DeniedError(f"the settings no longer allow a write to {target}")


async def _check_order(store: Store, effect: Effect) -> None:
    if isinstance(pull := effect.operation, NewPull):
        for other in await store.effects.waiting(effect.thread_id):
            commit = other.operation
            if isinstance(commit, NewCommit) and (commit.repo, commit.branch) == (pull.repo, pull.head):
                raise DeniedError(f"{effect.id} needs the commit {other.id}, so decide on that first")


async def honour_denials(crew: Crew, thread_id: int, live: LiveThread) -> None:
    """A member's `/deny` counts as soon as it is on GitHub.

    Its webhook may be late or lost, or this store may be from a backup that was made before it.
    """
    name, repo = await crew.bot.name(), live.opening.thread.repo
    waiting = {effect.id for effect in await crew.store.effects.waiting(thread_id)}
    async for comment in yielding(live.comments if waiting else ()):
        lowered = comment.body.lower()
        if "/deny" in lowered and any(each in lowered for each in waiting):
            role = (await crew.trust(repo).by_author(comment)).role
            if role is Role.UNKNOWN:
                raise GitHubError(
                    Code.UNAVAILABLE, f"The role of {comment.author.login} cannot be looked up."
                )
            if role and role.trusted:
                commands = (await off_loop(read_comment, comment.body, name)).commands
                denied = {each for command in commands if command.name == "deny" for each in ids_of(command)}
                await crew.store.effects.close(denied & waiting, EffectState.DENIED, comment.author.login, "")


async def check_shown(crew: Crew, effect_id: str, live: LiveThread) -> None:
    """People with write access can edit our comments, and an approval is of what our comment showed."""
    effect = await crew.store.effects.get(effect_id)
    if effect and effect.shown:
        block = arguments.shown(effect.operation).split()
        for comment in (comment for comment in live.comments if effect.id in comment.body):
            if await crew.bot.wrote(comment) and " ".join(block) in " ".join(comment.body.split()):
                editors = (await editors_of(crew.github, crew.store, [comment]))[comment.key]
                if not editors:
                    return
        raise DeniedError(
            f"the comment that showed {effect.id} was edited or deleted, so it can be approved only in the "
            "terminal"
        )
