"""Briefs a turn with no model, as the handler of a question would."""

from dataclasses import replace

from ghconv.domain.people import Role
from ghconv.domain.tasks import NO_THREAD
from ghconv.features.conversation.briefing import Briefer, TurnRequest
from ghconv.features.forgetting.reviser import read_thread


def brief(parts, thread=None, *, request=None, heard=frozenset(), thread_id=NO_THREAD, for_an_outsider=False):
    """Returns the briefing for `request`, by default the thread's last text that names the bot.

    With a `thread_id`, the events that are stored for that thread count too.
    """
    app = parts.app
    live = parts.run(read_thread(app.github, parts.thread(thread)))
    briefer = parts.run(Briefer.of(app.database, app.access, thread_id, live.opening.thread))
    if for_an_outsider:
        briefer = briefer.for_an_outsider()
    if request is None:
        last = [text for text in live.texts if "@helper" in text.text][-1]
        request = TurnRequest(
            text=last.body, author=last.author, role=Role.MEMBER, at=last.created_at, comment=last
        )
    briefer = replace(briefer, memory=replace(briefer.memory, heard=heard))
    return parts.run(briefer.brief(request, live, tokens=100_000))
