"""Publish conversations as a public archive that anyone can browse, mirror and check."""

__version__ = "0.2.0.dev0"
