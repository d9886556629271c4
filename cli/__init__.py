"""The `lorewright` command."""
