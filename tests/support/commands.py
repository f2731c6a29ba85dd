"""Lets `parts` hear and answer slash commands, which need no model."""

import httpx

from ghconv.domain.tasks import Scope
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.replies import Composer
from ghconv.engine.tasks import Tasks
from ghconv.features.approvals.previews import in_a_comment
from ghconv.features.commands.parser import parse_comment
from tests.support.project import SECRET
from tests.support.values import COMMANDS


def parse(text):
    return parse_comment(text, "helper", COMMANDS)


def hear(parts, hooks=None, **scope):
    """Stores the events of these webhooks, by default all that are queued, and does what is due."""
    app = parts.app

    async def deliver():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app.webhook)) as client:
            for hook in parts.github.take_hooks() if hooks is None else hooks:
                url = f"http://ghconv{app.settings.webhook_path}"
                await client.post(url, content=hook.body, headers=hook.headers(SECRET))
        await app.drain(Scope(**scope))

    parts.run(deliver())


def order(parts, text, thread=None, login="bob"):
    """Writes a comment that mentions the bot and goes on with this text. Returns the reply, if one came."""
    known = len(parts.replies(thread))
    parts.say(login, f"@helper {text}", thread)
    hear(parts)
    return next(iter(parts.replies(thread)[known:]), None)


def end_turn(parts, gate):
    """Posts the reply of a gate's turn, which shows the writes that wait. Returns those of its thread."""
    app, task, done = parts.app, gate.turn.task, Done(answer="Done.")
    composer = Composer(app.live, app.access.bot, Effects(app.database), in_a_comment)
    parts.run(Tasks(app.database).finish(task, done, parts.run(composer.reply(task, done))))
    parts.run(app.drain(Scope()))
    return parts.run(Effects(app.database).waiting(task.thread_id))
