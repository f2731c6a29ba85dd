"""Lets the agent look things up on the forge: pull requests, files, checks and searches."""
