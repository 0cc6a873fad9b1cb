"""Finds where two histories of a corpus differ, and how much of that the takedowns between them explain."""
