import contextvars
from contextlib import AsyncExitStack

import pytest

from ghconv.github import connect


class BlockingRuntime:
    """Has the runtime's coroutines as plain methods. It connects at its first use, and stays connected."""

    def __init__(self, run, stack):
        self._run, self._stack, self._runtime = run, stack, None

    @property
    def runtime(self):
        if self._runtime is None:
            self._runtime = self._run(self._stack.enter_async_context(connect()))
        return self._runtime

    def __getattr__(self, name):
        def call(*arguments, **options):
            coroutine = getattr(self.runtime, name)(*arguments, **options)
            return self._run(coroutine, context=contextvars.copy_context())

        return call


@pytest.fixture
def api(parts, run):
    """The runtime alone, on the settings of `parts` as they are at its first call."""
    stack = AsyncExitStack()
    yield BlockingRuntime(run, stack)
    run(stack.aclose())


@pytest.fixture
def pull(parts):
    return parts.github.propose(parts.repo, "bob", "Change", {"a.py": "x = 1\n"})
