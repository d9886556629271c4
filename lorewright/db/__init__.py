"""The database: transactions, tables, migrations, backups and workspaces."""
