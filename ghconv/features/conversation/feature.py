"""Declares the conversation."""

from ghconv.domain.tasks import CONTINUATION
from ghconv.features.commands.invocation import CommandHooks
from ghconv.features.conversation import KIND
from ghconv.features.conversation.continuation import continue_turn
from ghconv.features.conversation.prompt import instructions
from ghconv.features.conversation.turns import answer_question
from ghconv.features.feature import Feature, TurnHooks

CONVERSATION = Feature(
    command_hooks=CommandHooks(question_kind=KIND),
    tasks={KIND: answer_question, CONTINUATION: continue_turn},
    turn_hooks=TurnHooks(instructions=lambda settings: instructions("", settings)),
)
