"""The job ledger, with connections, usage and caps. SQL is the record; a broker message only names a job."""
