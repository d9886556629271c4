"""SQL: the record of every chat, book and job."""
