"""Reads a history of events from wherever it is kept, and compares two histories."""
