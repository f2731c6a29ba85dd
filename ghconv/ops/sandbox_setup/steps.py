"""Takes `sandbox setup` through its steps: read, work out, agree, install, test and write."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from ghconv.domain.errors import UsageError, WorkspaceError
from ghconv.domain.runs import Run
from ghconv.domain.threads import not_allowed
from ghconv.ops.sandbox_setup import proof
from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.outcome import Outcome, Result, shown_output, verdict
from ghconv.ops.sandbox_setup.plan import Project, Proposal, find_projects, propose, worth_installing
from ghconv.ops.sandbox_setup.recipe import Recipe
from ghconv.ops.sandbox_setup.settings_file import SettingsFile
from ghconv.ops.sandbox_setup.table import Change, changes_for, command_change
from ghconv.ops.sandbox_setup.toml_edits import as_toml
from ghconv.ops.sandbox_setup.toolchains import MissingToolchainError, Toolchains
from ghconv.preflight import require_repos
from ghconv.settings import Settings
from ghconv.settings.load import settings_from
from ghconv.settings.schema import SandboxSettings
from ghconv.settings.sources import SettingsSource
from ghconv.workspace.sandbox.with_proxy import refused_hosts


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """Holds what the command's options say."""

    setup: str = ""
    test: str = ""
    hosts: Sequence[str] = ()
    skipped: Sequence[str] = ()
    may_replace: bool = False
    is_a_dry_run: bool = False


class Person(Protocol):
    """Is told what happens. Where nobody can be asked, the answers are no and nothing."""

    def tell(self, text: str) -> None: ...
    def waits_for(self, doing: str) -> AbstractContextManager[object]: ...
    def agrees(self, question: str) -> bool: ...
    def answers(self, question: str) -> str: ...


@dataclass
class SandboxSetup:
    """Sets up one repository. Until its last step, every change is held only here."""

    settings: Settings
    path: Path
    repo: str
    wishes: Wishes
    machine: Machine
    person: Person
    loop: asyncio.Runner
    _changes: list[Change] = field(default_factory=list)
    _kept: list[str] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def run(self) -> Outcome:
        self._check()
        with self.person.waits_for(f"Reading {self.repo}"):
            root = self.loop.run(proof.read_default_branch(self.settings, self.repo))
        proposal = self._work_out(find_projects(root))
        if root.has(".gitmodules"):
            self._note("Its submodules are empty in the sandbox, so tests that need them cannot pass there.")
        tests = self._agree_on(proposal)
        if self.wishes.is_a_dry_run:
            self._changes += command_change("test", tests[0] if tests else "", self._own(self.settings))
            return self._finish(proposal, "not tried")
        self.loop.run(proof.require_sandbox(self._to_try(), self.repo))
        if failure := self._install():
            return self._finish(proposal, "setup failed", output=failure)
        command, run = self._test(tests)
        if not run:
            return self._finish(proposal, "no tests")
        if run.passed:
            self._changes += command_change("test", command, self._own(self.settings))
        return self._finish(proposal, "passed" if run.passed else "tests failed", run, shown_output(run))

    @property
    def _file(self) -> SettingsFile:
        return SettingsFile(self.path, self.repo)

    def _own(self, settings: Settings) -> SandboxSettings:
        table = settings.repo.get(self.repo.lower())
        return table.sandbox if table else SandboxSettings()

    def _check(self) -> None:
        require_repos(self.settings)
        if not self.settings.is_listed(self.repo):
            raise UsageError(f"{not_allowed(self.repo)}. Add it there first.")
        given = {"setup": self.wishes.setup, "test": self.wishes.test, "hosts": list(self.wishes.hosts)}
        valid = settings_from([SettingsSource("the options", {"sandbox": given})]).sandbox
        self.wishes = replace(self.wishes, setup=valid.setup, test=valid.test, hosts=valid.hosts)
        if not self.wishes.is_a_dry_run:
            self._file.check_writable()

    def _work_out(self, found: list[Project]) -> Proposal:
        has_image = bool(self.settings.for_repo(self.repo).sandbox.image)
        wanted, recipes = worth_installing(found, self.wishes.skipped), {}
        for project in found:
            if project not in wanted:
                is_skipped = any(map(project.is_called, self.wishes.skipped))
                self.person.tell(f"Left out the {project}" + ("." if is_skipped else ", which has no tests."))
            elif recipe := self._recipe(project, Toolchains(self.machine, has_image)):
                recipes[str(project)] = recipe
                tools = ", ".join(map(str, recipe.toolchains))
                self.person.tell(f"Found a {project} that uses {recipe.manager}. It gets {tools}.")
        if not found:
            self._note("It has no manifest of uv, pip, poetry, npm, pnpm, yarn, cargo, Go or Maven.")
        for recipe in recipes.values():
            for note in recipe.all_notes():
                self._note(note)
        if recipes and any(name.lower() == "https_proxy" for name in self.machine.variables):
            self._note("setup connects directly, and not through this machine's https_proxy.")
        usable = [project for project in wanted if str(project) in recipes]
        proposal = propose(usable, list(recipes.values()), self.machine.is_private, has_image=has_image)
        return replace(
            proposal,
            setup=self.wishes.setup or proposal.setup,
            tests=(self.wishes.test,) if self.wishes.test else proposal.tests,
            hosts=(*proposal.hosts, *self.wishes.hosts),
        )

    def _recipe(self, project: Project, toolchains: Toolchains) -> Recipe | None:
        try:
            with self.person.waits_for(f"Looking for the tools of the {project}"):
                return project.language.recipe(project.folder, toolchains)
        except MissingToolchainError as error:
            # A command that a person has written may bring its own toolchain.
            if self.wishes.setup or (self._own(self.settings).setup and not self.wishes.may_replace):
                self._note(f"The {project} {error}")
                return None
            raise MissingToolchainError(
                f"The {project} {error}\nIf it is installed elsewhere, put it on the PATH. "
                f"Then run this again, or do without that project: --skip {project.skip_word}"
            ) from None

    def _agree_on(self, proposal: Proposal) -> Sequence[str]:
        """Settles all changes but that of `test`, and returns the test commands to try."""
        own, in_force = self._own(self.settings), self.settings.for_repo(self.repo).sandbox
        gone = [str(path) for path in in_force.mounts if not path.exists()]
        for change in changes_for(proposal, own, in_force, gone):
            is_asked_for = change.key == "setup" and self.wishes.setup
            if not change.replaces or is_asked_for or self._may_replace(change):
                self._changes.append(change)
        if self.wishes.test or not own.test:
            return proposal.tests or tuple(filter(None, [in_force.test]))
        differs = proposal.tests and own.test not in proposal.tests
        if differs and self._may_replace(Change("test", proposal.tests[0])):
            return proposal.tests
        return [own.test]

    def _may_replace(self, change: Change) -> bool:
        if self.wishes.may_replace:
            return True
        new = as_toml({change.key.removeprefix("env."): change.value})
        if self.person.agrees(f"Your settings have another value than this:\n{new}\nReplace yours?"):
            return True
        self._kept.append(change.key)
        self.person.tell(f"Your {change.key} is kept. With --replace it would be:\n{new}")
        return False

    def _to_try(self) -> Settings:
        return self._file.settings_with(self._changes)

    def _install(self) -> str | None:
        """Runs `setup`, and returns what it has printed if it failed."""
        while setup := self._to_try().for_repo(self.repo).sandbox.setup:
            self.person.tell(f"Installing, in the sandbox:\n{_indented(setup)}")
            try:
                with self.person.waits_for("Installing"):
                    self.loop.run(proof.install(self._to_try(), self.repo))
                return None
            except WorkspaceError as error:
                failure = str(error)
            if not self._allow(refused_hosts(failure)):
                return failure
        return None

    def _allow(self, refused: Sequence[str]) -> bool:
        """Offers to list the hosts that `setup` was refused. The repository may have named them."""
        now = self._to_try()
        in_force = now.for_repo(self.repo).sandbox
        hosts = tuple(host for host in refused if host not in in_force.hosts)
        question = (
            f"setup was refused {', '.join(hosts)}, which is not public. May it reach that from now on?"
        )
        if not hosts or not self.person.agrees(question):
            return False
        wanted = changes_for(Proposal(hosts=hosts), self._own(now), in_force)
        self._changes += [change for change in wanted if change.key == "hosts"]
        return True

    def _test(self, commands: Sequence[str]) -> tuple[str, Run | None]:
        """Returns the first command that passes, with its run, or else the last that was tried."""
        waiting, command, run = list(commands), "", None
        while True:
            if not waiting:
                problem = f"{shown_output(run)}\nGive another" if run else "No tests were found. Give the"
                waiting = [self.person.answers(f"{problem} command that runs the tests, or press Enter")]
            if not waiting[0]:
                return command, run
            command = waiting.pop(0)
            self.person.tell(f"Testing, on a clean copy with no network:\n{_indented(command)}")
            with self.person.waits_for("Testing"):
                run = self.loop.run(proof.run_as_a_check(self._to_try(), self.repo, command))
            self.person.tell(f"It {run.ending}.")
            if run.passed:
                return command, run

    def _finish(
        self, proposal: Proposal, result: Result, run: Run | None = None, output: str = ""
    ) -> Outcome:
        own = self._own(self._to_try())
        may_write, advice = verdict(result, run, output, self._changes, self._kept)
        is_written = may_write and bool(self._changes)
        if is_written:
            self._file.write(self._changes)
        if not own.enabled:
            self._note(f"The sandbox stays off for {self.repo}, since its table says enabled = false.")
        table = own.model_dump(mode="json", exclude_unset=True)
        if "env" in table:  # A person's own variables may hold secrets.
            table["env"] = {
                name: value if proposal.env.get(name) == value else "(yours)"
                for name, value in own.env.items()
            }
        return Outcome(
            repo=self.repo,
            result=result,
            file=str(self.path),
            written=is_written,
            table=table,
            kept=self._kept,
            notes=self._notes,
            output=output,
            advice=advice,
        )

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)
            self.person.tell(text)


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
