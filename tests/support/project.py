"""A repository on the practice GitHub, its people, and the settings file of a ghconv that serves it."""

import json
import os
import shutil
from datetime import timedelta

from ghconv.text.marker import unmarked

SECRET = "the-hook-secret"


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


class Project:
    """alice and bob can write, boss is an admin, vera can triage, and mallory is a stranger."""

    def __init__(self, github, folder):
        self.github, self.folder = github, folder
        self.people = {"alice": "write", "bob": "write", "boss": "admin", "vera": "triage", "helper": "write"}
        self.repo = github.add_repo("acme/widgets", **self.people)
        github.orgs["acme"] = {"alice", "helper"}
        self.issue = github.open(self.repo, "alice", "The build fails", "It stops at step three.")
        self.issue.created_at -= timedelta(days=1)
        github.take_hooks()
        self.state = folder / "state"
        self.settings = {}
        self.configure(
            api_url=github.api_url,
            token=github.add_token("helper"),
            handle="helper",
            allowed_repos=["acme/widgets"],
            webhook_secret=SECRET,
            state_dir=str(self.state),
        )
        os.environ["GHCONV_CONFIG"] = str(folder / "ghconv.toml")

    def configure(self, **changes):
        """Changes the settings file. `None` takes a setting out."""
        self.settings = {key: value for key, value in (self.settings | changes).items() if value is not None}
        lines = [f"{key} = {toml(value)}\n" for key, value in self.settings.items()]
        (self.folder / "ghconv.toml").write_text("".join(lines))

    def sandbox(self, **settings):
        self.configure(sandbox={"enabled": True} | settings)

    def has_only_programs(self, monkeypatch, *names):
        (folder := self.folder / "bin").mkdir()
        for name in names:
            (folder / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(folder))
        return folder

    def say(self, login, text, thread=None):
        return self.github.comment(thread or self.issue, login, text)

    def link(self, comment):
        return self.github.shapes.comment(comment)["html_url"]

    def become_an_app(self, *owners):
        app = self.github.add_app("helper")
        for owner in owners or ["acme"]:
            self.github.install(app, owner)
        self.configure(token=None, handle=None, app_id=app.id, app_private_key=app.pem)
        return app

    def replies(self, thread=None, login="helper"):
        ours = (c for c in (thread or self.issue).comments if c.author.login.removesuffix("[bot]") == login)
        return [unmarked(comment.body) for comment in ours]

    def requests(self, text=""):
        lines = (f"{request.method} {request.path.removeprefix('/api/v3')}" for request, _ in self.github.log)
        return [line for line in lines if text in line]

    def writes(self):
        """Lists the requests that write. A GraphQL query and git's fetch are POSTs, but only read."""
        return [
            line
            for line, (request, _) in zip(self.requests(), self.github.log, strict=False)
            if request.method != "GET" and not str((request.json or {}).get("query")).startswith("query")
            if not request.path.endswith("/git-upload-pack")
        ]

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())
