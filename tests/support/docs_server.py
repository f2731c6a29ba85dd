"""Gives a project the MCP server `docs`, and tells what that server has seen."""

import json
import sys

from ghconv.practice.model import call
from tests.support import mcp_server

KEY = "docs-key-4711"
TOOLS = {"search": "read", "file_ticket": "allow"}
SEARCH, TICKET = call("docs_search", text="zebras"), call("docs_file_ticket", text="Mend it")


class Docs:
    """It makes the repository private, since by default a server serves no other."""

    def __init__(self, project):
        self.project, self.folder = project, project.folder / "docs"
        self.folder.mkdir()
        for name, text in {"mood": "", "result": "PLANS-9000", "calls": "", "starts": ""}.items():
            (self.folder / name).write_text(text)
        project.repo.private = True
        self.configure()

    def configure(self, **changes):
        command = [sys.executable, "-S", mcp_server.__file__, str(self.folder)]
        table = {"command": command, "env": {"DOCS_KEY": KEY}, "tools": TOOLS} | changes
        self.project.configure(
            mcp={"docs": {key: value for key, value in table.items() if value is not None}}
        )

    def behave(self, mood):
        (self.folder / "mood").write_text(mood)

    def answer_with(self, text):
        (self.folder / "result").write_text(text)

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    @property
    def starts(self):
        """The id of each process that it has had."""
        return [int(pid) for pid in (self.folder / "starts").read_text().split()]
