"""A team whose ghconv stays open from step to step, as `ghconv serve` does."""

from contextlib import AsyncExitStack

from ghconv.app import open_app
from ghconv.cli.logs import log_to_stderr
from ghconv.features.rules.schedule import RuleStarts, follow_schedules
from ghconv.settings import load_settings
from tests.support.ruled import RuledTeam
from tests.support.team import post_to


class ServingTeam(RuledTeam):
    """Restarts ghconv only for a command or for new settings, which makes a long journey cheaper."""

    def __init__(self, github, model, folder, capfd, later, run):
        self.run, self._app, self._opened = run, None, AsyncExitStack()
        super().__init__(github, model, folder, capfd, later, "webhook")

    @property
    def app(self):
        log_to_stderr("info")
        if self._app is None:
            self._app = self.run(self._opened.enter_async_context(open_app(load_settings())))
        return self._app

    def close(self):
        if self._app is not None:
            self._app = None
            self.run(self._opened.aclose())

    def configure(self, **changes):
        self.close()
        super().configure(**changes)

    def cli(self, *arguments):
        self.close()
        return super().cli(*arguments)

    def start(self, *arguments, **how):
        self.close()
        return super().start(*arguments, **how)

    def post(self, *requests, work=True):
        return self.run(post_to(self.app, requests, work=work))

    def sweep(self):
        """Takes the steps of `ghconv sweep` that rules and requests depend on."""
        app = self.app
        self.run(RuleStarts(app.database).follow(app.live))
        assert not self.run(app.sweeper.sweep()).failures
        self.run(follow_schedules(app.database, app.access))
        self.work()
