"""Gives a turn the code itself: a mirror of each repository, a work tree, and a sandbox to run it in."""
