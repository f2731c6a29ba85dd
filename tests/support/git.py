"""Runs the real git, with none of the machine's settings."""

import base64
import os
import subprocess


def git(folder, *arguments, token=None):
    """Returns git's output, or its complaint after the word "failed"."""
    credential = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    header = ["-c", f"http.extraHeader=Authorization: Basic {credential}"] if token else []
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.test", *header, *arguments]
    environment = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return f"failed: {done.stderr}" if done.returncode else done.stdout.strip()
