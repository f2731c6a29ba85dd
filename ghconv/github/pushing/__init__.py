"""Brings commits to a forge by git's own protocol, which is the same on every forge."""
