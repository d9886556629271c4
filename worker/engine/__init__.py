"""The engine accepts jobs, runs them on Celery and saves their results. It imports no kind and no feature."""
