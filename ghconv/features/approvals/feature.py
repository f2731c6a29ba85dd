"""Declares how waiting writes are shown, and the commands that decide on them."""

from ghconv.features.approvals.commands import COMMANDS
from ghconv.features.approvals.previews import in_a_comment
from ghconv.features.feature import Feature, TurnHooks

APPROVALS = Feature(commands=COMMANDS, turn_hooks=TurnHooks(show_waiting=in_a_comment))
