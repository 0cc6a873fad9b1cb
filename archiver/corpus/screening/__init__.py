"""Recognises taken-down text, both when `remove` looks for it and when a new message brings it back."""
