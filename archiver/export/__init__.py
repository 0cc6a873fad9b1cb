"""Writes data out as an event export, as the state at one sequence, or as portable segments."""
