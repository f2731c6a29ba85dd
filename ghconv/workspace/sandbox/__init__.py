"""Runs commands in bubblewrap, with no network, no credential and none of the machine's own files."""
