"""Holds what came of a command that ghconv itself has run."""

from dataclasses import dataclass, replace

_RUNS_KEPT = 5
_LINES_KEPT = 3


@dataclass(frozen=True, kw_only=True)
class Run:
    command: str
    status: int | None
    """The command's exit status, or `None` if it was stopped."""
    stopped: str | None
    """The limit that it passed, if it did."""
    output: str
    setup_on: str | None = None
    """The commit on which `setup` installed what it ran with."""
    installed_by: str | None = None
    """The command of `run_online` that installed what it ran with, if one did in the place of `setup`."""
    was_built_again: bool = False
    """Says that `setup` ran once more before it, with no network, to build from these very files."""
    doubts: tuple[str, ...] = ()
    """The reasons why a fresh clone might end otherwise, each as a clause."""
    needs_an_install: bool = False
    """Says that what is installed is not for its files, as far as the model has yet to be told so."""
    remark: str = ""
    """What only the model is told of it."""

    @property
    def plainly_passed(self) -> bool:
        return self.passed and not self.doubts

    @property
    def plainly_failed(self) -> bool:
        """A command that was stopped at a limit has shown nothing."""
        return bool(self.status) and not self.doubts

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        if self.stopped:
            return f"was stopped, since {self.stopped}"
        if self.passed and self.doubts:
            return "ended with exit status 0, which is not a plain pass"
        return f"{'passed' if self.passed else 'failed'} with exit status {self.status}"


@dataclass(frozen=True, kw_only=True)
class Check:
    """Holds the runs of a commit's check, each on a clean copy."""

    run: Run
    on_parent: Run | None = None
    """The same command on the commit's parent, with `tests` laid over it."""
    tests: tuple[str, ...] = ()
    """The paths of the commit's new tests."""

    @property
    def is_as_hoped(self) -> bool:
        """Says whether it has plainly passed, and any new tests have plainly failed without the change."""
        has_shown_the_fault = bool(self.on_parent and self.on_parent.plainly_failed)
        return self.run.plainly_passed and (has_shown_the_fault or not self.tests)


@dataclass(frozen=True, kw_only=True)
class Proof:
    """Holds one command's runs on a pull request's head, and on the commit from which that set out."""

    head: str
    at_head: Run
    base: str
    at_base: Run

    @property
    def reproduced(self) -> bool:
        return self.at_head.plainly_failed and self.at_base.plainly_passed


@dataclass(frozen=True)
class Trail:
    """Holds which turn last changed a work tree's files, and what that turn has run on them since."""

    changed_in: str
    changed_by: Run | None = None
    """The command that made that change, if one did."""
    runs: tuple[Run, ...] = ()

    def after(self, run: Run, *, has_changed_files: bool) -> "Trail":
        """Adds a run, with the end of its output. Of two with one command, the later counts."""
        run = replace(run, output="\n".join(run.output.split("\n")[-_LINES_KEPT:]), remark="")
        if has_changed_files:
            return Trail(self.changed_in, changed_by=run)
        others = (each for each in self.runs if each.command != run.command)
        return replace(self, runs=(*others, run)[-_RUNS_KEPT:])
