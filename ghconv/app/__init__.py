"""Builds the objects from settings, and runs them for each command."""
