import pytest

from tests.support.docs_server import Docs


@pytest.fixture
def docs(worker):
    return Docs(worker)
