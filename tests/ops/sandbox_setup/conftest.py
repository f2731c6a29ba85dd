import pytest

from tests.support.machines import MadeUpMachine


@pytest.fixture
def machine(tmp_path):
    return MadeUpMachine(tmp_path / "machine")
