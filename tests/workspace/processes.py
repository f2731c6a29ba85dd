"""Finds what a sandbox has left running."""

import uuid

import psutil


def sleeper():
    """Returns a command line that no other process has."""
    return f"sleep 1000.{uuid.uuid4().int % 10**9}"


def running(command):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == command.split()]
