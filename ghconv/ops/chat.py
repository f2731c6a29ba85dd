"""Sets up a chat in the terminal."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from ghconv.access.provenance import Provenance
from ghconv.app import App, open_app
from ghconv.domain.effects import Effect
from ghconv.domain.errors import UsageError
from ghconv.domain.tasks import NO_THREAD
from ghconv.domain.threads import ThreadRef, not_allowed
from ghconv.features.conversation.briefing import Briefer
from ghconv.features.conversation.chat import Chat, ChatReply
from ghconv.features.forgetting.reviser import read_thread
from ghconv.features.reviews.prompt import finding_tag
from ghconv.features.reviews.store import Findings
from ghconv.ops.approvals import decide_in
from ghconv.ops.sessions import Sessions
from ghconv.settings import Settings

_FINISH = re.compile(r"\s*(?:@\S+\s+)?/finish(?!\S)", re.IGNORECASE)
_NO_JOB_IN_A_CHAT = "A chat starts no job. Mention me with `/finish` in the issue or the pull request."


@dataclass(frozen=True)
class OpenChat:
    app: App
    chat: Chat

    async def say(self, text: str) -> ChatReply:
        """Answers a line. The model is not given a `/finish`, which it would try to obey by itself."""
        if _FINISH.match(text):
            return ChatReply(_NO_JOB_IN_A_CHAT, [])
        return await self.chat.say(text)

    async def decide(self, approval: Effect, *, approve: bool) -> Effect:
        effect = await decide_in(self.app, approval.id, approve=approve)
        await self.chat.hear_of(effect)
        return effect


@asynccontextmanager
async def open_chat(settings: Settings, ref: ThreadRef | None) -> AsyncIterator[OpenChat]:
    if ref and not settings.allows(ref.repo):
        raise UsageError(f"{not_allowed(ref.repo)}. Add it there to chat about it.")
    async with open_app(settings, needs_handle=False) as app:
        database = app.database
        repo = await app.github.repo(ref.repo) if ref else None
        await app.services.repo_names.follow(repo)
        if ref is None or repo is None:
            async with aclosing(Chat(app.services, None)) as chat:
                yield OpenChat(app, chat)
            return
        session = await Sessions(database).find(ref)
        thread = (await app.github.issue(ref)).thread(repo)
        if session:
            await app.services.reviser.catch_up(
                session.thread_id, await read_thread(app.github, thread), None
            )
        briefer = await Briefer.of(database, app.access, session.thread_id if session else NO_THREAD, thread)
        chat = Chat(app.services, briefer)
        if session and (held := (await Findings(database).ledger(session.thread_id)).held):
            # Only a person publishes, so no tool may carry them to GitHub unseen.
            await chat.tell([finding_tag(finding) for finding in held], Provenance("held findings"))
        async with aclosing(chat):
            yield OpenChat(app, chat)
