"""Appends the new events of a source to an archive: `publish`."""
