"""Names the code that a command is run on."""

from dataclasses import dataclass

from ghconv.git.trees import Trees
from ghconv.workspace.origins import Origin


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """Holds some files, and the history that they stand on."""

    trees: Trees
    tree: str
    """The files, as a tree or a commit."""
    head: str
    """The commit to which the files are changes. It may be one that waits, which only `trees` has."""
    origin: Origin
    """The latest commit in that history that is on the forge. It says whose code all of this is."""
    merging: str | None = None
    """The commit that is being merged into the files, if one is."""
