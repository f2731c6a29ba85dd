"""Declares the conversation."""

from ghconv.features.commands.invocation import CommandHooks
from ghconv.features.conversation import KIND
from ghconv.features.conversation.handler import Answerer
from ghconv.features.conversation.prompt import instructions
from ghconv.features.feature import Feature, TurnHooks

CONVERSATION = Feature(
    command_hooks=CommandHooks(question_kind=KIND),
    tasks={KIND: lambda services, claim: Answerer.of(services).handle(claim)},
    turn_hooks=TurnHooks(instructions=lambda settings: instructions("", settings)),
)
