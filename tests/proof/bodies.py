"""Seeded message bodies: well-formed Markdown, mail, and soups of syntax."""

import random

WORDS = [
    "alpha",
    "not",
    "read.table",
    "R_HOME",
    "42",
    "-5",
    "3.14",
    "café",
    "שלום",
    "数据",
    "x@y",
    "a<b",
    "R&D",
    "😀",
    "1,000",
]
SOUP = [
    *["\n", "\n", "\n", "\n\n", "\n\n", " ", " ", "  ", "    ", "\t", "\r\n", "\r"],
    *["\x00", "\u202e", "\u2067", "\ufeff", "\xa0", "\x0c", "\u2028", "!", ":", '"', "-", "="],
    *["*", "**", "***", "_", "__", "~", "~~", "`", "``", "```", "~~~", "```diff\n", "\\", "\\\n", "\\*", "\\|"],
    *["> ", ">", "\n> ", "- ", "\n- ", "+ ", "* ", "1. ", "\n1. ", "7) ", "# ", "\n## ", " #", "\n---\n", "\n===\n"],
    *["[", "]", "![", "(", ")", "[r]", "[]", "\n[r]: http://r.example/\n"],
    *["](http://a.example/x)", '](https://b.example "t")', "](javascript:x)", "](</a b>)"],
    *["<", "<b>", "</div>", "<div>\n", "<!-- ", "-->", "<script>", "<http://c.example>", "<a@b.example>"],
    *["|", " | ", "\n|-|:-:|\n", "\n|a|b|\n|-|-|\n", "\n@@ -1,2 +1,2 @@\n", "\n+", "\n-"],
    *["&", "&amp;", "&#0;", "&#13;", "&#x202e;", "&#128;", "&notit;", "&nbsp;", "&Tab;"],
    *["http://d.example/a_(b)", "https://e.example/?a=1&b=2", "ftp://", "://"],
]


def soup(seed):
    rng = random.Random(seed)
    # A few kinds at a time meet each other far more often than all of them would.
    kinds = rng.sample(SOUP, rng.randint(3, 25)) + rng.sample(WORDS, 3) + ["\n", " "]
    return "".join(rng.choices(kinds, k=rng.randint(1, 40)))


def _words(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))


def _line(rng):
    forms = ["{}", "{}", "*{}*", "**{}**", "_{}_", "~~{}~~", "`{}`", "[{}](https://a.example/{n})", "\\*{}\\* &amp;"]
    forms += ["![{}](http://b.example/{n}.png)", "{} https://c.example/{n}.", "{} <https://d.example/{n}>"]
    return "so " + " ".join(
        rng.choice(forms).format(_words(rng), n=rng.randrange(99)) for _ in range(rng.randint(1, 3))
    )


def _block(rng, depth):
    lines = [_line(rng) for _ in range(rng.randint(1, 3))]
    match rng.randrange(9 if depth < 2 else 6):
        case 0:
            return f"{'#' * rng.randint(1, 6)} {lines[0]}"
        case 1:
            code = "\n".join(rng.choice(["", "  ", "+", "> "]) + line for line in lines)
            return f"```{rng.choice(['', 'r', 'diff'])}\n{code}\n```"
        case 2:
            return "| a | b |\n|---|--:|\n" + "\n".join(f"| {line} | {_words(rng)} |" for line in lines)
        case 3:
            return rng.choice([f"{lines[0]}\n===", f"{lines[0]}\n\n***"])
        case 4 | 5:
            return "\n".join(lines)
        case 6:
            return "> " + markdown(rng.random(), depth + 1).replace("\n", "\n> ")
    first = rng.randint(1, 7)
    marks = rng.choice([["-  "] * 3, [f"{first}. "] * 3, [f"{first + step}. " for step in (0, 1, 2)]])
    return "\n".join(mark + _block(rng, depth + 1).replace("\n", "\n   ") for mark in marks[: len(lines)])


def markdown(seed, depth=0):
    rng = random.Random(seed)
    return "\n\n".join([f"*so* {_words(rng)}", *(_block(rng, depth) for _ in range(rng.randint(1, 3)))])


def patch(seed):
    """A diff whose lines have what real files have: any line ending, form feeds, tabs and trailing spaces."""
    rng = random.Random(seed)
    starts = ["+", "-", " "] * 4 + ["", "\\", "-- ", "--- ", "+++ ", "@@ -1,2 +1,2 @@"]
    middles = ["", "", "\f", "\t", "a\rb", "\u2028", "# *x*", "> y", *WORDS[:3]]
    ends = rng.choice([["\n", " \n"], ["\r\n"], ["\n", "\r\n", "\r\r\n"]])
    lines = [rng.choice(starts) + rng.choice(middles) + rng.choice(ends) for _ in range(rng.randint(1, 8))]
    text = "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n" + "".join(lines)
    return text.removesuffix(rng.choice(["", "\n"])) + rng.choice(["", "", "-- "])


def mail(seed):
    rng = random.Random(seed)
    parts = [
        "\n".join(f"> {_words(rng)}" for _ in range(rng.choice([1, 3, 12]))),
        f"{_words(rng)} (see https://a.example/{seed}).",
        f"Index: f\n{'=' * 67}\n--- f\n+++ f\n@@ -1 +1 @@\n-{_words(rng)}\n--- g\n+++ g\n@@ -1 +1 @@\n+{_words(rng)}",
        f"@@ -1,2 +1,2 @@\n {_words(rng)}\n-{_words(rng)}\n+{_words(rng)}",
        _words(rng),
    ]
    return "\n\n".join(rng.choices(parts, k=4))
