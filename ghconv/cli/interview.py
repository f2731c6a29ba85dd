"""Asks the questions of `init`. A flag answers one, and each answer is checked before the next is asked."""

import os
import secrets
import tomllib
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

import typer

from ghconv.cli import output
from ghconv.cli.options import choice, run
from ghconv.cli.output import can_ask, notice, progress
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.threads import owner_of
from ghconv.github import manifest
from ghconv.github.forges import Forge, find_api, forge_at
from ghconv.ops import setup
from ghconv.ops.doctor.hooks import leads_to
from ghconv.ops.doctor.model import NoToolsError, SmallWindowError, check_model
from ghconv.ops.setup import Registration
from ghconv.settings.draft import RECIPES, SettingsDraft, refuse_if_set, settings_with
from ghconv.workspace.sandbox.trial import why_no_sandbox

if TYPE_CHECKING:
    from ghconv.settings import Settings

T = TypeVar("T")

_ALSO_MEANS = {"review": "reviews", "n": "none", "no": "none"}


@dataclass
class Interview:
    """Fills a draft of the settings. Each public method settles one subject, from a flag or by asking."""

    draft: SettingsDraft
    check: bool
    """Whether answers are tried on GitHub and the model. `--no-check` turns that off."""

    @property
    def settings(self) -> "Settings":
        settings = settings_with(self.draft.values | tomllib.loads(self.draft.rules_text), self.draft.path)
        output.redact_with(settings.secrets)
        return settings

    @property
    def forge(self) -> Forge:
        return forge_at(self.settings.api_url)

    def server(self, url: str | None, *, is_a_site: bool = False) -> None:
        """Takes the address of the API, or that of the site, which is then asked which forge it is."""
        server = settings_with({"api_url": url} if url else {}, self.draft.path).api_url
        path_was_guessed = server.endswith("/api/v3") and "/api/" not in (url or "")
        if url and self.check and (path_was_guessed or (is_a_site and server == url)):
            server = run(find_api(server.removesuffix("/api/v3")))
        self._set(api_url=None if server == "https://api.github.com" else server)

    def repositories(self, given: str) -> None:
        def take(answer: str) -> None:
            links = [setup.site_and_repo(name) for name in answer.replace(",", " ").split()]
            if not links:
                raise UsageError("Name at least one repository.")
            site, _ = links[0]
            if site and not {"api_url", "provider"} & self.draft.values.keys():
                self.server(site, is_a_site=True)
            self._set(allowed_repos=[repo for _, repo in links])
            if self.check and "provider" in self.draft.values:
                run(setup.require_access(self.settings))

        # After a permission has been granted, the same answer is tried again.
        again = given if "provider" in self.draft.values else None
        question = "Repositories (owner/name or owner/*; on your own server, a URL)"
        _ask_until_ok(given, "--repo", question, take, again)

    def access(self) -> None:
        """Checks the token on the repositories, and asks for another while it lacks a scope."""
        while True:
            try:
                return self.repositories(" ".join(self.settings.allowed_repos))
            except GhconvError as error:
                self._set(token=None)
                if not (error.needs_another_token and can_ask()) or self.settings.token:
                    raise
                notice(f"✗ {error}")
                self.token(None, from_gh=False)

    def keep_existing_labels(self) -> None:
        if self.check and "triage" in self.draft.recipes:
            self.draft.labels = run(setup.existing_labels(self.settings, self.draft.labels))

    def model(self, name: str | None, url: str | None, key: str | None) -> None:
        exported = {variable: value for variable, value in os.environ.items() if value}
        untried = dict(exported)  # Each key is tried once. Should it be refused, another is asked for.
        tries = 0

        def take(answer: str) -> None:
            nonlocal tries
            tries += 1
            asking = can_ask() and (tries > 1 or not name)  # What a flag gave is asked for only if it failed.
            variable = setup.key_variable(answer)
            server, own_key = url, key
            if asking and not variable:
                server = _ask("Its OpenAI-compatible server", url or "http://localhost:11434/v1")
            if asking and server:
                own_key = _ask("Its key, if it needs one", key or "", secret=True)
            self._set(
                model=answer, model_url=server, model_key=own_key if server else None, context_tokens=None
            )
            self.draft.variables = {}
            if variable and not server:
                at_hand = key if key and tries == 1 else untried.get(variable)
                self._vendor_key(answer, variable, at_hand, exported.get(variable))
                untried.pop(variable, None)
            if can_ask():
                self._try_model()

        question = "Model (anthropic:NAME, openai:NAME, google:NAME, or a local one's name)"
        _ask_until_ok(name, "--model", question, take)

    def try_model_last(self) -> None:
        """Tries a model that a flag gave. That costs money, so all that is free to check comes first."""
        if not can_ask():
            self._try_model()

    def sandbox(self, wanted: bool | None) -> None:
        """Offers the sandbox only where one can be started."""
        if wanted is False or not (wanted or can_ask()):
            return
        why_not = run(why_no_sandbox(self.settings.sandbox)) if self.check or not wanted else None
        if why_not and wanted:
            raise UsageError(f"--sandbox cannot work here: {why_not}")
        question = "Let the agent run commands, such as your tests, in a sandbox with no network?"
        if why_not:
            notice(f"The agent will not be able to run tests here: {why_not}")
        elif wanted or typer.confirm(question, default=True, err=True):
            self.draft.has_sandbox = True

    def rules(self, given: str) -> None:
        """Offers the rules. The default is none, since a rule lets strangers' text reach the model."""

        def take(answer: str) -> None:
            words = [_ALSO_MEANS.get(word, word) for word in answer.lower().replace(",", " ").split()]
            names = {choice("A rule", word, *RECIPES, "all", "none") for word in words}
            self.draft.recipes = [name for name in RECIPES if names & {name, "all"}]

        question = (
            "Work without being asked? It can triage new issues, review pull requests, and explain failed CI "
            "(all, none, or any of triage, reviews, ci)"
        )
        if given or can_ask():
            _ask_until_ok(given, "--rule", question, take, "none")

    def wants_an_app(self, webhook_url: str | None) -> bool:
        if not self.forge.has_apps:
            return False

        def take(answer: str) -> bool:
            is_app = choice("It", answer, "token", "app") == "app"
            if is_app:
                self.owner_of_app(None, webhook_url)
            return is_app

        question = "Write as a token's account (quickest), or as a new GitHub App? (token, app)"
        return _ask_until_ok(None, "", question, take, "token")

    def token(self, given: str | None, *, from_gh: bool) -> str | None:
        """Takes the token, and returns its account's login if answers are checked."""

        def take(answer: str) -> str | None:
            self._set(token=answer)
            return run(setup.login(self.settings)) if self.check else None

        if from_gh and not given:
            given = setup.token_of_gh(self.settings.api_url)
            if not given:
                raise UsageError("gh has no token for this host. Run `gh auth login` first.")
        self._set(provider=self.forge.token_provider.id)
        if found := self.settings.token:  # A variable outranks the file, so no other would ever be used.
            given = given or found.reveal()
            self._set(token=given)
            notice(
                "Using the token that a variable gives. For another, unset GITHUB_TOKEN and GH_TOKEN first."
            )
        if not given and can_ask() and (offered := setup.token_of_gh(self.settings.api_url)):
            given = offered if typer.confirm("Use the token that gh has?", default=True, err=True) else None
        if not given:
            notice(self._token_advice())
        flags = "--token-file, --gh-token or --app"
        return _ask_until_ok(given, flags, "A token with those rights", take, secret=True)

    def handle(self, given: str | None, login: str | None) -> None:
        if not given and login and can_ask():
            question = f"The token is {login}'s. Is that account only for the bot?"
            given = login if typer.confirm(question, err=True) else None
        hint = f" ({login} if that account is only for the bot, and otherwise another name)" if login else ""
        question = f"The name that it answers to. Choose one that nobody on {self.forge.name} has"
        default = f"{login}-bot" if login else None
        _ask_until_ok(given, f"--handle{hint}", question, lambda answer: self._set(handle=answer), default)

    def owner_of_app(self, org: str | None, webhook_url: str | None) -> str:
        """Returns who will own the App. Raises if it could not work, since making one cannot be undone."""
        if not self.forge.has_apps:
            raise UsageError(
                f"{self.forge.name} has no Apps. Give --token-file, or let init ask for a token."
            )
        settings_with({"provider": "app"}, self.draft.path)
        refuse_if_set("app_id", self.draft.path)
        refuse_if_set("app_private_key", self.draft.path)
        if webhook_url:
            refuse_if_set("webhook_secret", self.draft.path)
        return setup.owner_of_app(self.settings.allowed_repos, org, self.settings.allowed_orgs)

    def app(
        self, org: str | None, name: str | None, webhook_url: str | None, port: int, *, browser: bool
    ) -> str:
        """Has the person create the App in their browser. Returns the page on which to install it."""
        owner = self.owner_of_app(org, webhook_url)
        is_org = self._is_organisation(owner, said=bool(org))
        if not is_org:
            notice(f"Sign in to GitHub as {owner}: another account's private App cannot be installed there.")
        api_url, name = self.settings.api_url, name or f"{owner[:27]}-ghconv"
        page = Registration(
            api_url,
            owner,
            is_org=is_org,
            name=name,
            webhook_url=webhook_url,
            port=port,
        )
        with page:
            notice(f"Create the App in your browser: {page.url}")
            if browser and can_ask():
                webbrowser.open(page.url)
            app = page.wait()
        secret = app.webhook_secret if webhook_url else None
        self._set(provider="app", app_id=app.id, app_private_key=app.private_key, webhook_secret=secret)
        return f"{app.page}/installations/new"

    def webhook_path(self, url: str) -> None:
        """Sets `webhook_path` from the URL, since ghconv must listen on the path that GitHub will call."""
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UsageError("--webhook-url must be a full URL, such as https://your.host/webhooks/github.")
        if not leads_to(url, self.settings.webhook_path):
            self._set(webhook_path=parts.path or "/")

    def webhook_secret(self) -> None:
        if self.settings.webhook_secret is None:
            self._set(webhook_secret=secrets.token_hex(32))

    def _vendor_key(self, model: str, variable: str, key: str | None, exported: str | None) -> None:
        """Puts a vendor's key into the draft's `.env`, and into this process, which will try the model."""
        refuse_if_set("model_url", self.draft.path, instead_of="model")
        if not key and can_ask():
            key = _ask(variable, secret=True)
        if not key:
            raise UsageError(f"{model} needs a key. Set {variable}, or give --model-key-file.")
        if exported and exported.strip() != key.strip():
            raise UsageError(
                f"{variable} is set in the environment, and would override that key. Unset it first."
            )
        os.environ[variable] = self.draft.variables[variable] = key.strip()

    def _is_organisation(self, owner: str, *, said: bool) -> bool:
        known = run(manifest.is_organisation(self.settings.api_url, owner)) if self.check else None
        if known is False and said:
            raise UsageError(f"{owner} is a person's account, not an organisation. Give --app without --org.")
        if known is not None:
            return known
        return said or (can_ask() and typer.confirm(f"Is {owner} an organisation?", default=True, err=True))

    def _token_advice(self) -> str:
        settings = self.settings
        owners = list(dict.fromkeys(map(owner_of, settings.allowed_repos)))
        return self.forge.token_advice(owners, for_orgs=bool(settings.allowed_orgs))

    def _try_model(self) -> None:
        if not self.check:
            return
        try:
            with progress("Asking the model"):
                notice(f"✓ {run(check_model(self.settings))}")
        except NoToolsError as error:
            notice(f"warning: {error} This one can only answer from the thread.")
        except SmallWindowError as error:
            if not error.usable or self.settings.context_tokens == error.usable:
                raise
            notice(f"warning: {error} For now, context_tokens is set to {error.usable}.")
            self._set(context_tokens=error.usable)
            self._try_model()

    def _set(self, **values: object) -> None:
        """Puts values into the draft if they are valid and no variable overrides them. `None` unsets."""
        changed = {key: value for key, value in (self.draft.values | values).items() if value}
        settings_with(changed, self.draft.path)
        self.draft.values = changed


def _ask_until_ok(
    given: str | None,
    flag: str,
    question: str,
    take: Callable[[str], T],
    default: str | None = None,
    *,
    secret: bool = False,
) -> T:
    """Returns what `take` makes of the given answer. On a terminal, a missing or wrong one is asked for."""
    while True:
        if not given and not can_ask():
            raise UsageError(f"Give {flag}, or run init on a terminal to be asked.")
        try:
            return take(given or _ask(question, default, secret=secret))
        except GhconvError as error:
            if not can_ask() or (error.needs_another_token and not secret):
                raise
            notice(f"✗ {error}")
            given = None


def _ask(question: str, default: str | None = None, *, secret: bool = False) -> str:
    shown = bool(default) and not secret
    return str(typer.prompt(question, default, hide_input=secret, show_default=shown, err=True)).strip()
