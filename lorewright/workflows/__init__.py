"""Changes that involve several features at once, such as a sync, a branch, an import or an undo."""
