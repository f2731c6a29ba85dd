"""Reads and cleans Markdown, and keeps secrets out of text. Everything here is a pure function."""
