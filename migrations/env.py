"""Alembic's entry point. `lorewright.db.schema` hands it a connection that is already in a transaction."""

from alembic import context

from lorewright.db.tables import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
with context.begin_transaction():
    context.run_migrations()
