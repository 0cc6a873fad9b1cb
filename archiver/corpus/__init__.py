"""The corpus is one SQLite file with its identity, an append-only log of events, and lookup tables."""
