"""Builds the objects from the settings. This is the one place where the features meet the engine."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ghconv.access.access import Access
from ghconv.access.bot import Bot
from ghconv.access.editors import Editors
from ghconv.access.own_work import OwnWork
from ghconv.access.repo_names import RepoNames
from ghconv.access.roles import Identities, Roles
from ghconv.db.cache import Cache
from ghconv.db.database import Database
from ghconv.db.facts import Facts
from ghconv.db.opening import is_shared, open_store
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.operations import (
    InboxUpdate,
    McpCall,
    NewCommit,
    NewPull,
    Progress,
    Publication,
    PullUpdate,
    Remember,
    ReviewNotice,
    ReviewReply,
    TreeCommit,
)
from ghconv.domain.people import Role
from ghconv.domain.tasks import Scope
from ghconv.domain.threads import ThreadRef, not_allowed
from ghconv.engine.claim import Handler
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.outbox import Outbox, Sender
from ghconv.engine.pace import Pace
from ghconv.engine.progress import ProgressComments, ProgressSender
from ghconv.engine.queue import Queue
from ghconv.engine.replies import Composer
from ghconv.engine.runner import Runner
from ghconv.engine.scheduler import LocalScheduler, Scheduler
from ghconv.engine.senders import github_senders
from ghconv.engine.tasks import Tasks
from ghconv.features import commands, conversation, reviews, rules
from ghconv.features.approvals.showing import in_a_comment
from ghconv.features.coding.committing import EditCommitSender, TreeCommitSender
from ghconv.features.coding.senders import PullSender, PullUpdateSender, ReviewReplySender
from ghconv.features.commands.edited_notes import notes_after_edit
from ghconv.features.commands.handler import Commands
from ghconv.features.forgetting.copies import Copies
from ghconv.features.forgetting.forgetting import Forgetting
from ghconv.features.forgetting.notes import forget_notes
from ghconv.features.forgetting.reviser import Reviser
from ghconv.features.mcp.sender import McpSender
from ghconv.features.mcp.servers import Servers, require_mcp_extra
from ghconv.features.notes.sender import NoteSender
from ghconv.features.reviews.inbox.issues import InboxIssues
from ghconv.features.reviews.inbox.sender import InboxSender
from ghconv.features.reviews.notice import NoticeSender
from ghconv.features.reviews.publishing import Publisher
from ghconv.features.reviews.store import Findings, forget_findings
from ghconv.github import GitHub, connect
from ghconv.github.forge import Forge
from ghconv.github.forges import forge_at
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.moves import Moves
from ghconv.intake.sweep import Sweeper
from ghconv.intake.webhook import Webhook
from ghconv.offloading import off_loop
from ghconv.settings import LiveSettings, Settings
from ghconv.verdicts import refusals
from ghconv.verdicts.decider import Decider
from ghconv.workspace.disk import Disk

# Whatever needs the model is imported where it is used. That takes seconds, and most commands do without.
if TYPE_CHECKING:
    from ghconv.agent.agent import Agent, Models
    from ghconv.agent.tool import Tool, Toolset


class App:
    """Holds the wired objects, for the operator's commands. Nothing below `ops` is ever given it."""

    def __init__(
        self, settings: Settings, github: GitHub, database: Database, cache: Cache, *, with_model: bool
    ) -> None:
        self.live = live = LiveSettings(settings)
        self.github, self.database = github, database
        database.secrets = lambda: live.current.secrets()
        events, effects = Events(database), Effects(database)
        queue = Queue(database, rules_at_once=max(settings.concurrency // 2, 1))
        bot, roles = Bot(settings.handle, github), Roles(github, Identities(database), cache)
        self.access = Access(live, github, bot, roles, Editors(database, github), OwnWork(database))
        edited_notes = partial(notes_after_edit, database, self.access)
        self.reviser = Reviser(database, github, self.access, forgetting(database, settings), edited_notes)
        self.repo_names = RepoNames(database, github, live)
        self.servers = Servers()
        senders: dict[str, Sender] = {
            **github_senders(github, live, Moves(database, github, live).check_before_replying),
            TreeCommit.KIND: TreeCommitSender(github, live, database),
            NewCommit.KIND: EditCommitSender(github),
            NewPull.KIND: PullSender(github, effects),
            PullUpdate.KIND: PullUpdateSender(github, effects),
            ReviewReply.KIND: ReviewReplySender(github, effects),
            Publication.KIND: Publisher(github, Findings(database), live),
            Remember.KIND: NoteSender(github, database),
            McpCall.KIND: McpSender(github, live, self.servers),
            Progress.KIND: ProgressSender(github, Tasks(database)),
            ReviewNotice.KIND: NoticeSender(github, Findings(database), live),
            InboxUpdate.KIND: InboxSender(github, bot, Findings(database), InboxIssues(database), live),
        }
        self.outbox = Outbox(live, github, effects, Pace(database) if settings.pace_writes else None, senders)
        self.agent = _build_agent(settings, self.outbox) if with_model else None
        self.decider = Decider(database, github, self.access, self.reviser)
        runner = Runner(
            live=live,
            queue=queue,
            events=events,
            tasks=Tasks(database),
            effects=effects,
            composer=Composer(live, bot, effects, in_a_comment),
            progress=ProgressComments(database, bot),
            outbox=self.outbox,
            decide=self.decider.decide,
            follow_renames=self.repo_names.follow,
            handlers=self._handlers(),
        )
        self.sweeper = Sweeper(live, github, database, cache, bot, Copies(database).differing)
        self.scheduler: Scheduler
        if is_shared(settings):
            from ghconv.engine.temporal.scheduler import TemporalScheduler

            facts = Facts(database)
            self.scheduler = TemporalScheduler(settings, queue, facts, runner.advance, self.sweeper.sweep)
        else:
            self.scheduler = LocalScheduler(queue, runner.advance, settings.state_dir, settings.concurrency)
        # A provider that could not look a hint up is better served by reading each webhook as GitHub's.
        forge = (forge_at if github.can_follow_hints() else Forge)(live.current.api_url)
        self.webhook = Webhook(live, forge, events, Deliveries(database), bot, self.scheduler.wake)

    def _handlers(self) -> dict[str, Handler]:
        """Names the handler of each kind of task. A new kind is one more line here."""
        database, access, reviser = self.database, self.access, self.reviser
        handlers: dict[str, Handler] = {
            refusals.KIND: refusals.refuse,
            commands.KIND: Commands(database, access, reviser, forgetting(database, self.settings)).handle,
        }
        if agent := self.agent:
            from ghconv.features.conversation.handler import Answerer
            from ghconv.features.reviews.handler import Reviewer
            from ghconv.features.reviews.inbox.discussion import InboxAnswerer
            from ghconv.features.rules.handler import RuleWorker

            answerer = Answerer(database, access, reviser, agent, self.toolsets())
            reviewer = Reviewer(database, self.github, access, reviser, self.outbox, agent)
            rule_worker = RuleWorker(database, access, reviser, answerer, reviewer)
            handlers |= {
                conversation.KIND: InboxAnswerer(database, access, answerer).handle,
                reviews.KIND: reviewer.handle,
                rules.KIND: rule_worker.handle,
            }
        return handlers

    def toolsets(self) -> "list[Toolset]":
        """Returns those of a conversation. Ours come first, so that no server's tool can pose as one."""
        from ghconv.features.mcp.tools import McpTools

        return [*conversation_toolsets(), McpTools(self.servers).offer]

    @property
    def settings(self) -> Settings:
        return self.live.current

    async def drain(self, scope: Scope) -> None:
        """Does what is stored and due now, or waits while another process does it."""
        await Queue(self.database).follow_clock()
        try:
            await self.scheduler.drain(replace(scope, up_to=now()))
        finally:
            await self.scheduler.stop()


@asynccontextmanager
async def open_app(
    settings: Settings, *, with_model: bool = True, needs_handle: bool = True
) -> AsyncIterator[App]:
    """Opens GitHub and the store. A missing setting is reported now, and not at the first request."""
    require_repos(settings)
    await off_loop(Disk(settings.state_dir).free_the_reserve)  # On a full disk the store could not be opened.
    async with AsyncExitStack() as stack:
        cache = stack.enter_context(closing(Cache(settings.state_dir / "cache")))
        github = await stack.enter_async_context(connect(settings, etags=cache))
        github.registry.select()
        if needs_handle:
            await require_handle(github, settings)
        database = stack.enter_context(open_store(settings))
        await check_host(database, settings)
        app = App(settings, github, database, cache, with_model=with_model)
        stack.push_async_callback(app.servers.aclose)
        await app.repo_names.load()
        yield app


def forgetting(database: Database, settings: Settings) -> Forgetting:
    return Forgetting(database, Disk(settings.state_dir), erasers=[forget_findings, forget_notes])


def conversation_toolsets() -> "list[Toolset]":
    from ghconv.features.coding.toolsets import coding_tools
    from ghconv.features.lookups.toolsets import github_tools
    from ghconv.features.notes.tool import note_tools
    from ghconv.features.reviews.tools import in_a_pull_request

    return [github_tools, coding_tools, in_a_pull_request, note_tools]


def most_tools(settings: Settings) -> "list[Tool]":
    """Returns the tools of an admin's turn in a pull request, which has the most."""
    from ghconv.agent.gate import permitted
    from ghconv.features.coding.toolsets import coding_tools_for
    from ghconv.features.lookups.toolsets import GITHUB_TOOLS
    from ghconv.features.notes.tool import remember
    from ghconv.features.reviews.tools import start_review

    for_code = coding_tools_for(settings, can_run=settings.sandbox.enabled, in_a_pull=True)
    return permitted([*GITHUB_TOOLS, *for_code, start_review, remember], Role.ADMIN, settings)


def usual_preamble(settings: Settings) -> str:
    from ghconv.agent.window import preamble_of
    from ghconv.features.conversation.prompt import instructions

    return preamble_of(instructions("", settings), most_tools(settings))


def _build_agent(settings: Settings, outbox: Outbox) -> "Agent":
    from ghconv.agent.agent import Agent, Models

    check_agent_settings(settings, models := Models())
    return Agent(models, outbox, usual_preamble)


def check_agent_settings(settings: Settings, models: "Models") -> None:
    """Raises for a guardrail or a model that would otherwise fail at some repository's first request."""
    from ghconv.agent.gate import check_guardrails
    from ghconv.features.coding.toolsets import CODING_TOOLS
    from ghconv.features.lookups.toolsets import GITHUB_TOOLS
    from ghconv.features.mcp.tools import permits_of
    from ghconv.features.notes.tool import remember
    from ghconv.features.reviews.tools import mark_mended, report_finding, start_review

    if settings.mcp:
        require_mcp_extra()
    ours = [*GITHUB_TOOLS, *CODING_TOOLS, start_review, report_finding, mark_mended, remember]
    for policy in (settings, *settings.repo.values()):
        check_guardrails(policy, ours, permits_of(settings))
    models.check(settings)


def require_allowed(settings: Settings, ref: ThreadRef) -> None:
    if not settings.allows(ref.repo):
        raise UsageError(f"{not_allowed(ref.repo)}. Add it there first.")


def require_repos(settings: Settings) -> None:
    if not settings.allowed_repos:
        raise UsageError(
            'allowed_repos is not set. Name where the bot may answer: allowed_repos = ["owner/name"] '
            "in the settings file, or GHCONV_ALLOWED_REPOS=owner/name. `ghconv init` sets it all up."
        )


async def require_handle(github: GitHub, settings: Settings) -> None:
    """Raises if a person's token has no handle, since the bot would then answer their mentions as them."""
    if settings.handle or github.registry.select().id == "app":
        return
    try:
        if (me := await github.me()).is_bot:
            return
        login = me.login
    except GitHubError as error:
        if error.unauthenticated:
            raise
        login = "the token's login"
    raise UsageError(
        f"handle is not set. It is the name that the bot answers to. The token belongs to {login}.\n"
        f'  If that account is the bot\'s own: handle = "{login}". All that it writes is then ignored.\n'
        f'  If it is a person\'s: another name, such as handle = "ghconv-helper". Replies go out as {login}.'
    )


async def check_host(database: Database, settings: Settings) -> None:
    """Raises if the store belongs to another GitHub. Ids collide there, so sessions would be mixed."""
    host = urlsplit(settings.api_url).hostname or ""
    if (first := await Facts(database).first("host", host)) != host:
        raise UsageError(
            f"The state in {settings.state_dir} belongs to {first}, but api_url names {host}. "
            "Set another state_dir for this host."
        )
