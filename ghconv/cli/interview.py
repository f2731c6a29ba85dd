"""The questions of `init`. A flag answers one, and each answer is checked before the next is asked."""

import os
import secrets
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import typer

from ghconv.app import setup
from ghconv.app.model_check import NoToolsError, check_model
from ghconv.app.registering import Registration
from ghconv.cli import output
from ghconv.cli.options import can_ask, choice, run
from ghconv.cli.output import notice, progress
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.threads import owner_of, parse_repo
from ghconv.settings.writing import Draft

if TYPE_CHECKING:
    from ghconv.settings import Settings


@dataclass
class Interview:
    draft: Draft
    check: bool

    @property
    def settings(self) -> "Settings":
        settings = setup.as_settings(self.draft.values)
        output.keep_secret(settings.secrets)
        return settings

    def repositories(self, given: str) -> None:
        def take(answer: str) -> None:
            names = answer.replace(",", " ").split()
            self._set(allowed_repos=[name if name.endswith("/*") else parse_repo(name) for name in names])
            if self.check and "provider" in self.draft.values:
                run(setup.check_repos(self.settings))

        _until_good(given, "--repo", "Repositories (owner/name or owner/*)", take)

    def model(self, name: str | None, url: str | None, key: str | None) -> None:
        def take(answer: str) -> None:
            asking = can_ask() and (bool(tries) or not name)  # A flag is not asked for unless it failed.
            tries.append(answer)
            variable = (
                setup.KEY_VARIABLES.get(answer.partition(":")[0].partition("-")[0]) if ":" in answer else None
            )
            server = url
            if asking and not variable:
                server = _ask("Its OpenAI-compatible server", url or "http://localhost:11434/v1")
            own_key = _ask("Its key, if it needs one", key or "", secret=True) if server and asking else key
            self._set(model=answer, model_url=server, model_key=server and own_key)
            self.draft.variables = {}
            if variable and not server:
                known = (
                    (len(tries) == 1 and key)
                    or found.get(variable)
                    or (can_ask() and _ask(variable, secret=True))
                )
                if not known:
                    raise UsageError(f"{answer} needs a key. Set {variable}, or give --model-key-file.")
                os.environ[variable] = self.draft.variables[variable] = known.strip()
                found.pop(variable, None)  # Should it be refused, another is asked for.
            self._check_model()

        found, tries = dict(os.environ), list[str]()
        _until_good(
            name, "--model", "Model (anthropic:NAME, openai:NAME, google:NAME, or a local one's name)", take
        )

    def wants_an_app(self) -> bool:
        answers: list[str] = []
        question = "Write as a token's account (quickest), or as a new GitHub App? (token, app)"
        _until_good(
            None, "", question, lambda answer: answers.append(choice("It", answer, "token", "app")), "token"
        )
        return answers[0] == "app"

    def token(self, given: str | None, *, from_gh: bool) -> str | None:
        """Returns its login, if that was checked."""
        logins: list[str] = []

        def take(answer: str) -> None:
            self._set(provider="token", token=answer)
            logins.extend([run(setup.login(self.settings))] if self.check else [])

        if not given and from_gh and not (given := setup.token_of_gh(self.settings.api_url)):
            raise UsageError("gh has no token for this host. Run `gh auth login` first.")
        if found := self.settings.token:  # The environment outranks the file, so no other would ever be used.
            if given and given.strip() != found.reveal():
                raise UsageError(
                    "GITHUB_TOKEN, GH_TOKEN or GHCONV_TOKEN would override that token. Unset it first."
                )
            notice("Using the token in the environment. For another, unset GITHUB_TOKEN and GH_TOKEN first.")
            given = found.reveal()
        if not given and can_ask() and (offered := setup.token_of_gh(self.settings.api_url)):
            given = offered if _agrees("Use the token that gh has?") else None
        _until_good(
            given,
            "--token-file, --gh-token or --app",
            "A token that can write issues and pull requests",
            take,
            secret=True,
        )
        return logins[-1] if logins else None

    def handle(self, given: str | None, login: str | None) -> None:
        if not given and login and can_ask():
            given = (
                login
                if typer.confirm(f"The token is {login}'s. Is that account only for the bot?", err=True)
                else None
            )
        flag = (
            f"--handle ({login} if that account is only for the bot, and otherwise another name)"
            if login
            else "--handle"
        )
        question = "The name that it answers to. Choose one that nobody on GitHub has"
        _until_good(
            given, flag, question, lambda answer: self._set(handle=answer), f"{login}-bot" if login else None
        )

    def app(
        self, org: str | None, name: str | None, webhook_url: str | None, port: int, *, browser: bool
    ) -> str:
        """Returns the page where it is installed."""
        owner = org or owner_of(self.settings.allowed_repos[0])
        is_org = bool(org) or (
            can_ask() and typer.confirm(f"Is {owner} an organisation?", default=True, err=True)
        )
        api_url, name = self.settings.api_url, name or f"{owner[:27]}-ghconv"
        with Registration(
            api_url, owner, is_org=is_org, name=name, webhook_url=webhook_url, port=port
        ) as page:
            notice(f"Create the App in your browser: {page.url}")
            if browser and can_ask():
                webbrowser.open(page.url)
            app = page.wait()
        secret = app.webhook_secret if webhook_url else None
        self._set(provider="app", app_id=app.id, app_private_key=app.private_key, webhook_secret=secret)
        return f"{app.page}/installations/new"

    def webhook(self) -> None:
        self._set(webhook_secret=secrets.token_hex(32))

    def _check_model(self) -> None:
        if not self.check:
            return
        try:
            with progress("Asking the model"):
                notice(f"✓ {run(check_model(self.settings))}")
        except NoToolsError as error:
            notice(f"warning: {error} This one can only answer from the thread.")

    def _set(self, **values: object) -> None:
        changed = {key: value for key, value in (self.draft.values | values).items() if value}
        setup.as_settings(changed)
        self.draft.values = changed


def _until_good(
    given: str | None,
    flag: str,
    question: str,
    take: Callable[[str], None],
    default: str | None = None,
    *,
    secret: bool = False,
) -> None:
    while True:
        if not given and not can_ask():
            raise UsageError(f"Give {flag}, or run init on a terminal to be asked.")
        try:
            return take(given or _ask(question, default, secret=secret))
        except GhconvError as error:
            if not can_ask():
                raise
            notice(f"✗ {error}")
            given = None


def _ask(question: str, default: str | None = None, *, secret: bool = False) -> str:
    return str(
        typer.prompt(
            question, default=default, hide_input=secret, show_default=bool(default) and not secret, err=True
        )
    ).strip()


def _agrees(question: str) -> bool:
    return not can_ask() or typer.confirm(question, default=True, err=True)
