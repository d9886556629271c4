"""Living memory in the database: `reading` works out what a chat remembers, and a `Scribe` adds to it."""
