"""The five promises under faults. `python -m benchmarks.chaos --help` says how to run it."""
