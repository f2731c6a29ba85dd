from contextlib import closing

import pytest

from tests.agent.lone_agent import LoneAgent


@pytest.fixture
def agent(github, model, tmp_path, run, store_in_postgres):
    with closing(LoneAgent(github, model, tmp_path, run)) as agent:
        yield agent
