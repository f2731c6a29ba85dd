"""Declares the reading of comments, the task that runs their commands, and the basic commands."""

from functools import partial

from ghconv.domain.threads import Thread
from ghconv.features.commands import KIND
from ghconv.features.commands.basics import BASIC_COMMANDS
from ghconv.features.commands.handler import run_commands
from ghconv.features.commands.invocation import usual_question_kind
from ghconv.features.commands.orders import plan_work
from ghconv.features.commands.parser import parse_comment
from ghconv.features.feature import Feature, Services
from ghconv.intake.verdicts.hooks import ReadComment, Venue, VerdictHooks


def _read_comment(
    services: Services, text: str, bot_name: str, thread: Thread, venue: Venue | None
) -> ReadComment:
    """Tells a verdict what a comment says to the bot, and how that becomes work."""
    parsed = parse_comment(text, bot_name, services.commands)
    question_kind = venue.question_kind if venue else usual_question_kind(services)
    return ReadComment(
        asks=parsed.asks,
        has_commands=bool(parsed.commands),
        says_more=parsed.says_more,
        plan=partial(plan_work, parsed, thread, question_kind),
    )


COMMANDS = Feature(
    tasks={KIND: run_commands},
    commands=BASIC_COMMANDS,
    verdict_hooks=lambda services: VerdictHooks(read_comment=partial(_read_comment, services)),
)
