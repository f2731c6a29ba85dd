"""Alembic runs this file. The connection comes from `schema.py`, already in a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
