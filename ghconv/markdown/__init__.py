"""Reads and cleans GitHub's Markdown. Everything here is a pure function of text."""
