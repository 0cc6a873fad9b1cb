"""Every check of an archive, its checkpoints and its site."""
