"""Slash commands, which code answers without a model."""

KIND = "commands"
