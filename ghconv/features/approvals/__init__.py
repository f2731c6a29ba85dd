"""Writes that wait for a person: how they are shown, and who may decide on them."""
