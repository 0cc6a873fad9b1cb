"""The documents that the corpus service and its client exchange."""
