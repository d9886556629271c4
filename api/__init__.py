"""The HTTP API: thin routes over the `lorewright` package and the engine."""
