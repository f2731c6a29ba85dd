import pytest

from ghconv.git.program import Git
from ghconv.git.trees import Trees
from ghconv.practice.git import HostedGit


@pytest.fixture
def hosted():
    """A bare repository that is read where it lies, in place of a mirror."""
    hosted = HostedGit()
    yield hosted
    hosted.bare.close()


@pytest.fixture
def trees(hosted, tmp_path):
    return Trees(Git(hosted.path), tmp_path)
