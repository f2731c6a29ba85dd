"""Defines `init` and `doctor`, which write the settings and check them."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ghconv.cli.options import Config, Json, load, read_text, run
from ghconv.cli.output import can_ask, notice, print_json, print_table, progress, safe
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.ops.doctor import Diagnosis

if TYPE_CHECKING:
    from ghconv.cli.interview import Interview

Model = Annotated[str | None, Option(metavar="NAME", help="vendor:name, or a plain name with --model-url.")]
KeyFile = Annotated[str | None, Option(metavar="FILE|-", help="By default, the vendor's variable.")]
Handle = Annotated[str | None, Option(metavar="NAME", help="With a token: the name that it answers to.")]
HookUrl = Annotated[str | None, Option(metavar="URL", help="Hear by webhook too. By default, it only polls.")]


def init(
    repos: Annotated[
        list[str] | None, Option("--repo", metavar="OWNER/NAME", help="Or owner/*. Can be repeated.")
    ] = None,
    model: Model = None,
    model_url: Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")] = None,
    model_key_file: KeyFile = None,
    token_file: Annotated[str | None, Option(metavar="FILE|-", help="By default, GITHUB_TOKEN.")] = None,
    gh_token: Annotated[bool, Option("--gh-token", help="Use the token that gh has.")] = False,
    handle: Handle = None,
    as_app: Annotated[bool, Option("--app", help="Create a private GitHub App, in your browser.")] = False,
    app_name: Annotated[str | None, Option(metavar="NAME", help="The App's name.")] = None,
    org: Annotated[
        str | None, Option(metavar="NAME", help="The organisation that owns the App and the repositories.")
    ] = None,
    webhook_url: HookUrl = None,
    port: Annotated[int, Option(min=0, max=65535, help="For the App's loopback page. 0 takes any.")] = 0,
    browser: Annotated[bool, Option(help="Open that page.")] = True,
    api_url: Annotated[
        str | None, Option(metavar="URL", help="For Enterprise Server, Gitea or Forgejo.")
    ] = None,
    sandbox: Annotated[bool | None, Option(help="Let the agent run tests, in bubblewrap.")] = None,
    rules: Annotated[
        list[str] | None, Option("--rule", metavar="triage|reviews|ci", help="Work unasked. Can be repeated.")
    ] = None,
    check: Annotated[bool, Option(help="Try each answer, as doctor would.")] = True,
    force: Annotated[bool, Option("--force", "--yes", help="Replace files that exist.")] = False,
    config: Config = None,
) -> None:
    """Set ghconv up: repositories, model and identity. Asks for what the flags do not give.

    \b
    Examples:
      ghconv init
      ghconv init --repo acme/widgets --model qwen3 --model-url http://localhost:11434/v1 --handle helper
      ghconv init --repo 'acme/*' --model anthropic:claude-sonnet-5-6 --app --org acme
      ghconv init --repo https://gitea.example.com/acme/widgets
    """
    from ghconv.settings.sources import settings_path

    path = settings_path(config)
    _may_replace([path], force)
    from ghconv.cli.interview import Interview
    from ghconv.ops import setup
    from ghconv.settings.draft import SettingsDraft

    interview = Interview(SettingsDraft(path), check)
    interview.server(api_url)
    interview.repositories(" ".join(repos or ()))
    if webhook_url:
        interview.webhook_path(webhook_url)
    as_app = as_app or bool(org or app_name)
    if as_app:
        # What rules an App out is said before anything else is asked.
        interview.owner_of_app(org, webhook_url)
    interview.model(model, model_url, read_text(model_key_file) if model_key_file else None)
    if check:
        run(setup.require_machine(interview.settings))
    interview.sandbox(sandbox)
    interview.rules(" ".join(rules or ()))
    chose_a_token = token_file or gh_token or handle
    if as_app or (can_ask() and not chose_a_token and interview.wants_an_app(webhook_url)):
        _may_replace([path.with_name(name) for name in ("app.pem", "webhook-secret", "model-key")], force)
        interview.try_model_last()
        install = interview.app(org, app_name, webhook_url, port, browser=browser)
        interview.draft.write()  # At once: GitHub shows the key only this one time.
        notice(f"Wrote {path}. Install the App on your repositories: {install}")
        if check:
            with progress("Waiting for the installation"):
                run(setup.await_installation(interview.settings, 600))
    else:
        login = interview.token(read_text(token_file) if token_file else None, from_gh=gh_token)
        interview.handle(handle, login)
        interview.access()
        interview.keep_existing_labels()
        if webhook_url:
            interview.webhook_secret()
        _may_replace(
            [file for file in interview.draft.files() if file.name not in (path.name, ".env")], force
        )
        interview.try_model_last()
        interview.draft.write()
        notice(f"Wrote {path}.")
    _finish(interview, config, webhook_url)


def _may_replace(paths: list[Path], force: bool) -> None:
    existing = ", ".join(str(path) for path in paths if path.exists())
    if existing and not force and not (can_ask() and typer.confirm(f"Replace {existing}?", err=True)):
        raise UsageError(f"{existing} is there already, and is left as it is. To replace it, add --force.")


def _finish(interview: "Interview", config: Path | None, webhook_url: str | None) -> None:
    """Makes the first sweep, and tells the person what to do next."""
    from ghconv.ops import setup

    settings = interview.settings
    name = settings.handle
    if interview.check:
        run(setup.first_sweep(settings))
        name = name or run(setup.login(settings)).removesuffix("[bot]")
    if webhook_url and settings.provider != "app":
        written = "webhook_secret" in interview.draft.values
        secret = interview.draft.path.with_name("webhook-secret") if written else "your environment"
        forge = interview.forge
        events = forge.hook_events(for_ci="ci" in interview.draft.recipes)
        hook = f"a hook for {webhook_url} on {forge.name}"
        notice(f"Add {hook}, with the secret in {secret}: see docs/deploy.md.")
        notice(f"It needs the events {', '.join(events)}.")
        sooner = [event for event in forge.news_events if event not in events]
        notice(f"For jobs to react sooner, add {', '.join(sooner)}.")
        if forge.discussion_events:
            notice(f"For Discussions, add {' and '.join(forge.discussion_events)}.")
    where = f" --config {shlex.quote(str(config))}" if config else ""
    if interview.draft.has_sandbox and (left := _offer_sandbox_setup(interview, config)):
        commands = "".join(f"\n  ghconv sandbox setup {repo}{where}" for repo in left)
        notice(f"\nThe sandbox has no network. To install what your tests need, and try them:{commands}")
    command = "serve" if webhook_url else "sweep --loop --interval 15"
    notice(f"\nStart it:\n  ghconv {command}{where}")
    question = f"@{name or 'THE-APP'} what is this about?"
    notice(f"Then comment on an issue in {settings.allowed_repos[0]}:\n  {question}")
    if settings.on:
        notice("To see what the rules would do, without writing anything:\n  ghconv rules try URL")
    notice("If it stays silent:\n  ghconv why URL")


def _offer_sandbox_setup(interview: "Interview", config: Path | None) -> list[str]:
    """Offers `sandbox setup` for each repository. Returns those for which it is still to be done."""
    from ghconv.cli import sandbox

    left = []
    for repo in interview.settings.allowed_repos:
        question = f"Install the dependencies of {repo} in the sandbox now, and try its tests?"
        can_offer = interview.check and can_ask() and not repo.endswith("/*")
        if not (can_offer and typer.confirm(question, default=True, err=True)):
            left.append(repo.replace("*", "NAME"))
            continue
        try:
            sandbox.show(found := sandbox.set_up(config, repo))
            if found.has_failed:
                left.append(repo)
        except GhconvError as error:  # The settings are written, and the bot works without this.
            notice(f"✗ {error}")
            left.append(repo)
    return left


def doctor(as_json: Json = False, config: Config = None) -> None:
    """Check the settings, the store, the credential, each repository and its hook, the clock and the model.

    Each failure comes with its remedy. It makes one small call to the model, and changes nothing on GitHub:
    a fine-grained token's permissions are tried with requests that cannot succeed.

    \b
    Examples:
      ghconv doctor
    """
    code = 1
    try:
        with progress("Checking"):
            found = run(_examine(config), log_level="error")
    except UsageError as error:  # Nothing else can be checked without the settings.
        found, code = [Diagnosis("settings", error)], 2
    rows = [{"check": each.check, "result": each.result, "detail": safe(each.detail)} for each in found]
    if as_json:
        print_json(rows)
    else:
        print_table(("check", "result", "detail"), (list(row.values()) for row in rows))
    if any(each.failure for each in found):
        raise typer.Exit(code)


async def _examine(config: Path | None) -> list[Diagnosis]:
    settings = load(config)
    from ghconv.ops.doctor.checkup import examine

    return [diagnosis async for diagnosis in examine(settings)]
