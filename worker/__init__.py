"""The engine: it accepts jobs, runs them on Celery and saves what they make."""
