"""Writes to GitHub: stored first, sent once."""
