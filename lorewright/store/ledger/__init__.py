"""The job ledger. SQL is the record; a broker message only says "look at this job"."""
