"""This runtime is all of ghconv's access to GitHub, in frozen values. Other programs can import it."""

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import FileChange, GitRemote
from ghconv.github.connection import connect
from ghconv.github.discussions import JoinsDiscussions
from ghconv.github.provider import KnowsEdits, Provider, TendsThreads, WorksOnCode
from ghconv.github.rest.token import TokenProvider
from ghconv.github.runtime import GitHub

__all__ = [
    "Code",
    "FileChange",
    "GitHub",
    "GitHubError",
    "GitRemote",
    "JoinsDiscussions",
    "KnowsEdits",
    "Provider",
    "TendsThreads",
    "TokenProvider",
    "WorksOnCode",
    "connect",
]
