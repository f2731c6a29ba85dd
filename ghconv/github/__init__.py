"""This runtime is all of ghconv's access to GitHub, in frozen values. Other programs can import it."""

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import FileChange, GitRemote
from ghconv.github.connection import connect
from ghconv.github.forges import TokenProvider
from ghconv.github.provider import (
    FollowsHints,
    JoinsDiscussions,
    KnowsEdits,
    Provider,
    ShowsImages,
    TendsThreads,
    WorksOnCode,
)
from ghconv.github.runtime import GitHub

__all__ = [
    "Code",
    "FileChange",
    "FollowsHints",
    "GitHub",
    "GitHubError",
    "GitRemote",
    "JoinsDiscussions",
    "KnowsEdits",
    "Provider",
    "ShowsImages",
    "TendsThreads",
    "TokenProvider",
    "WorksOnCode",
    "connect",
]
