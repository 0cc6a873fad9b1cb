"""Reads events from an event export, a corpus file, an archive or a corpus service, through one interface."""
