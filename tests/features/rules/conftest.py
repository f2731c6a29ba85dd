from contextlib import closing

import pytest

from tests.features.rules.listener import Listener


@pytest.fixture
def listener(github, tmp_path, run, later, store_in_postgres):
    """A project with rules and no model, which hears by webhook."""
    with closing(Listener(github, tmp_path, run, later)) as listener:
        yield listener


@pytest.fixture
def ruled(serving):
    return serving


@pytest.fixture(params=["webhook", "sweep"])
def by_either(request, listener):
    listener.transport = request.param
    return listener
