"""Where events come from: an event export, a corpus file, an archive or a corpus service."""
