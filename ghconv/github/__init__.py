"""This runtime is all of ghconv's access to GitHub, in frozen values. Other programs can import it."""

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import FileChange, GitRemote, LocalCommit
from ghconv.git.program import Git
from ghconv.github.connection import connect
from ghconv.github.forges import TokenProvider
from ghconv.github.provider import (
    ChangesBases,
    FollowsHints,
    JoinsDiscussions,
    KnowsEdits,
    KnowsRulesets,
    Provider,
    ShowsImages,
    TendsThreads,
    WorksOnCode,
)
from ghconv.github.runtime import GitHub

__all__ = [
    "ChangesBases",
    "Code",
    "FileChange",
    "FollowsHints",
    "Git",
    "GitHub",
    "GitHubError",
    "GitRemote",
    "JoinsDiscussions",
    "KnowsEdits",
    "KnowsRulesets",
    "LocalCommit",
    "Provider",
    "ShowsImages",
    "TendsThreads",
    "TokenProvider",
    "WorksOnCode",
    "connect",
]
