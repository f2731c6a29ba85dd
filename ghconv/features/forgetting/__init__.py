"""Follows edits and deletions and forgets on request, so that removed text leaves the store."""
