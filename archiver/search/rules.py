"""The grammar, word forms, weights and limits of search. site/search/rules.js is a generated copy of rules.json."""

import re
from pathlib import Path
from typing import Any

import msgspec

RULES: dict[str, Any] = msgspec.json.decode(Path(__file__).with_name("rules.json").read_bytes())
LIMITS, BUDGET, POINTS, PATTERNS = (RULES[name] for name in ("limits", "budget", "points", "patterns"))
LETTER: str = PATTERNS["letter"]
"""A pattern for a character of a word in folded text."""


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compile a pattern of the rules. Each is written to mean the same in JavaScript."""
    return re.compile(source.replace("LETTER", LETTER), re.ASCII | flags)
