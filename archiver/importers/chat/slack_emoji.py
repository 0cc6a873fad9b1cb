"""Turns Slack's emoji names into characters. A workspace's own emoji keep their names."""

import re
from functools import cache

SHORTCODES = re.compile(r"(?<![0-9:])(?::[a-z0-9_+'-]{1,100}+:){1,200}+(?![A-Za-z0-9:])")

_NAME_AND_TONE = re.compile(r":([^:]++):(?::skin-tone-([2-6]):)?")
_CODE_POINTS = re.compile(r"(?:[2-9a-d][0-9a-f]{3}|1[0-9a-f]{4}|00[2-9a][0-9a-f]|fe0f|e00[0-7][0-9a-f])")
_SLACKS_OWN = {
    "simple_smile": "🙂",
    "face_palm": "🤦",
    "the_horns": "🤘",
    "spock_hand": "🖖",
    "i_love_you_hand_sign": "🤟",
}
_FIRST_FLAG_LETTER = 0x1F1E6
_FIRST_TONE = 0x1F3FB


def from_shortcodes(shortcodes: str) -> str:
    """Reads a run such as `:seedling::+1::skin-tone-4:`."""
    return _NAME_AND_TONE.sub(lambda match: _character(match[1], match[2]) or match[0], shortcodes)


def from_code_points(points: str) -> str:
    """Reads the `unicode` of an emoji element, such as `1f44d-1f3fd`. Gives an empty text for anything else."""
    each = points.lower().split("-")
    return "".join(chr(int(point, 16)) for point in each) if all(map(_CODE_POINTS.fullmatch, each)) else ""


def _character(name: str, tone: str | None) -> str | None:
    import emoji

    if flag := re.fullmatch(r"flag-([a-z]{2})", name):
        return "".join(chr(_FIRST_FLAG_LETTER + ord(letter) - ord("a")) for letter in flag[1])
    name = name.replace("-", "_")
    # Slack says `male-cook` and `large_green_circle` where Unicode says `man_cook` and `green_circle`.
    standard = re.sub("^male_", "man_", re.sub("^female_", "woman_", name)).removeprefix("large_")
    found = _characters().get(name) or _characters().get(standard)
    if found and tone:
        toned = found[0] + chr(_FIRST_TONE + int(tone) - 2) + found[1:].removeprefix("\ufe0f")
        return toned if emoji.is_emoji(toned) else found
    return found


@cache
def _characters() -> dict[str, str]:
    import emoji

    whole = {
        character: facts
        for character, facts in emoji.EMOJI_DATA.items()
        if facts["status"] <= emoji.STATUS["fully_qualified"]
    }
    # An alias wins over a Unicode name: `:cat:` is the cat's face.
    names = [(facts["en"], character) for character, facts in whole.items()]
    names += [(alias, character) for character, facts in whole.items() for alias in facts.get("alias", ())]
    return {name.strip(":").lower().replace("-", "_"): character for name, character in names} | _SLACKS_OWN
