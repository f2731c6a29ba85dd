"""Serves the part of GitHub's API that the demo can reach, whichever tools its model calls."""
