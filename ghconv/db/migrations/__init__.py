"""Alembic's scripts. Only ever add one: a released store must open in every later release."""
