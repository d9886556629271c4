"""Routes for jobs, the queue and usage."""
