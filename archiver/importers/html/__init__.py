"""Converts HTML to text: `reading` finds the lines that a browser would show, and `writing` spells them."""
