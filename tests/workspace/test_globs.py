"""A glob selects the same files in git as in a list of paths."""

import pytest

from ghconv.workspace.globs import may_reach_into, pathspecs, selects
from tests.support.paths import GLOBS, PATHS


@pytest.mark.parametrize(("glob", "paths"), GLOBS.items())
def test_a_glob_selects_in_a_list(glob, paths):
    assert selects(glob, PATHS) == set(paths)


@pytest.mark.parametrize(("glob", "paths"), GLOBS.items())
async def test_a_glob_selects_in_git(hosted, trees, glob, paths):
    hosted.push("main", dict.fromkeys(PATHS, "x"))
    assert (await trees.matching("main", pathspecs(glob))).keys() == set(paths)


@pytest.mark.parametrize(
    ("glob", "reaches"),
    [
        ("", True),
        ("*.c", True),
        ("vendor", True),
        ("vendor/lib/src/x.c", True),
        ("{src,vendor}/**/*.c", True),
        ("!src", True),
        ("!vendor", False),
        ("src/*.c", False),
        ("vendor/library", False),
    ],
)
def test_a_glob_may_reach_into_a_submodule(glob, reaches):
    assert may_reach_into(glob, "vendor/lib") is reaches
