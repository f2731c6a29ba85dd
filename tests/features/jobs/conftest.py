import pytest

from tests.support.jobs import JobTeam


@pytest.fixture
def team(github, model, tmp_path, capfd, later):
    return JobTeam(github, model, tmp_path, capfd)
