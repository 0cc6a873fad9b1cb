"""Finds the diffs in a text. Nothing may change within them, or the patch would no longer apply.

Addresses are not masked within a diff, so a stretch of text counts as one only on evidence: its lines agree with the
counts in its hunk header, or it stands under the header of a file. A quoted diff cannot be applied and does not count.
"""

import re

_NUMBER = r"(\d{1,9})(?:,(\d{1,9}))?"
_REST = r"[^\n]*+(?:\n|\Z)"
_END = r"[ \t\r]*+(?:\n|\Z)"

# The pattern starts with a newline, because `re` finds a literal much faster than the start of a line.
_POSSIBLE_START = re.compile(r"\n[dI*@0-9-](?:iff |ndex: |-- |\*\*[ *]|@ -|(?<=\d)[\d,]{0,20}+[acd]\d)")
_GIT_HEADER = re.compile(
    rf"diff --(?:git|cc|combined) {_REST}(?:(?:index [0-9a-f,]++\.\.|(?:old|new|new file|deleted file) mode \d"
    rf"|(?:dis)?similarity index \d|(?:rename|copy) (?:from|to) |Binary files ){_REST})++"
)
_OTHER_HEADER = re.compile(rf"(?:(?:diff |Index: |={{20}}|RCS file: |retrieving revision ){_REST}){{0,6}}+")
_FILE_NAMES = re.compile(rf"--- {_REST}\+\+\+ {_REST}|\*\*\* {_REST}--- {_REST}")
_BINARY = re.compile(
    rf"GIT binary patch{_END}(?:(?:literal|delta) \d++{_END}(?:[A-Za-z][!-~]{{5,65}}+{_END})++\r?\n?)++"
)

HUNK_HEADER = re.compile(rf"@@ -{_NUMBER} \+{_NUMBER} @@{_REST}")
_COMBINED = re.compile(rf"@@@ -[-+\d, ]++@@@{_REST}(?:(?!-- \r?\n)[-+ ]{{2}}{_REST})++")
_LINE = re.compile(r"[^\n]*+\n|[^\n]++")
_SIGNATURE = ("-- \n", "-- \r\n", "--\n", "--\r\n")
_NO_NEWLINE = re.compile(rf"\\ {_REST}")
# Lines beyond a hunk's count belong to it if they lead straight to more of the patch or to git's signature.
_UNCOUNTED = re.compile(
    rf"(?:(?!-- ?\r?\n|--- )[-+ \\]{_REST})++(?=@@ -\d|diff -|Index: |--- {_REST}\+\+\+ |-- ?\r?\n\d++\.\d)"
)
# Mailers wrap lines at about 72 columns, and never before this one.
_WRAP_COLUMN = 60

_CONTEXT_OLD = re.compile(rf"\*{{15}}{_REST}\*\*\* {_NUMBER} \*{{4}}{_END}")
_CONTEXT_NEW = re.compile(rf"--- {_NUMBER} -{{4}}{_END}")
_CONTEXT_LINE = re.compile(rf"[-+! ][ \t]{_REST}|[-+! ]?\r?\n")

_NORMAL = re.compile(rf"{_NUMBER}([acd]){_NUMBER}{_END}")
_NORMAL_OLD = re.compile(rf"(?:<(?:[ \t]{_REST}|\r?\n))++")
_NORMAL_NEW = re.compile(rf"(?:>(?:[ \t]{_REST}|\r?\n))++")
_NORMAL_DIVIDER = re.compile(rf"---{_END}")


def diff_spans(text: str) -> list[tuple[int, int]]:
    """Gives the start and end of each stretch of whole lines that belongs to a diff, in order."""
    spans: list[tuple[int, int]] = []
    shifted = "\n" + text
    position = 0
    while found := _POSSIBLE_START.search(shifted, position):
        start = found.start()
        end = _end_of_file(text, start)
        if end > start:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
        position = max(end, start + 1)
    return spans


def trimmed(text: str) -> str:
    """Removes the white space at the end of a text, unless it belongs to a diff."""
    length = len(text.rstrip())
    spans = diff_spans(text) if length < len(text) else []
    return text[: max(length, spans[-1][1] if spans else 0)]


def _after(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Gives the end of the pattern's match at `start`, or `start` if it does not match there."""
    match = pattern.match(text, start)
    return match.end() if match else start


def _end_of_file(text: str, start: int) -> int:
    """Gives the end of one file's header and hunks, or `start` if no diff starts there."""
    end = _after(_GIT_HEADER, text, start)
    header_end = end if end > start else _after(_OTHER_HEADER, text, start)
    if (binary_end := _after(_BINARY, text, end)) > end > start:
        return binary_end
    position = _after(_FILE_NAMES, text, header_end)
    names_a_file = position > header_end
    while True:
        hunk_end = (
            _end_of_unified_hunk(text, position, names_a_file)
            or _end_of_context_hunk(text, position)
            or _end_of_normal_hunk(text, position)
            or (_after(_COMBINED, text, position) if names_a_file else position)
        )
        if hunk_end == position:
            return end
        end = position = hunk_end


def _end_of_unified_hunk(text: str, start: int, names_a_file: bool) -> int | None:
    header = HUNK_HEADER.match(text, start)
    if not header:
        return None
    old, new = int(header[2] or 1), int(header[4] or 1)
    end = header.end()
    # If the counts turn out wrong, the hunk ends with the last line that nothing but a diff would explain.
    sure_end, changes, after_blank, in_doubt, previous = end, False, False, False, header[0]
    while (old > 0 or new > 0) and (match := _LINE.match(text, end)):
        line = match[0]
        mark = line[0]
        if mark in "-+":
            old -= mark == "-"
            new -= mark == "+"
            changes = True
            # After a blank line, a dash is as likely to start a list or a signature.
            in_doubt = in_doubt or line in _SIGNATURE or (after_blank and line.startswith(("- ", "--")))
            after_blank = False
        elif mark in " \t\xa0\f\r\n":
            # Mailers strip the space of an empty context line, or put other white space in its place.
            old, new = old - 1, new - 1
            after_blank = after_blank or mark in "\r\n"
        elif line.startswith(("@@ -", "diff ", "```")):
            sure_end = sure_end if in_doubt or mark == "`" else end
            break
        elif mark != "\\":
            if len(previous.expandtabs()) + len(line.partition(" ")[0]) < _WRAP_COLUMN:
                break
            in_doubt, line = True, ""
        end, previous = match.end(), line
        if not in_doubt and not after_blank:
            sure_end = end
    if old == new == 0 and changes:
        end = _after(_NO_NEWLINE, text, end)
        return _after(_UNCOUNTED, text, end) if names_a_file else end
    return _after(_UNCOUNTED, text, sure_end) if names_a_file and changes else None


def _length(first: str, last: str | None) -> int:
    return int(last or first) - int(first) + 1


def _end_of_context_hunk(text: str, start: int) -> int | None:
    old = _CONTEXT_OLD.match(text, start)
    new = old and _CONTEXT_NEW.match(text, _after_context_lines(text, old))
    return _after_context_lines(text, new) if new else None


def _after_context_lines(text: str, header: re.Match[str]) -> int:
    """One side of a context hunk has as many lines as its header says, or none if only the other side changed."""
    end, changes = header.end(), False
    for _ in range(_length(header[1], header[2])):
        if not (line := _CONTEXT_LINE.match(text, end)):
            return header.end()
        end, changes = line.end(), changes or line[0][0] in "-+!"
    return _after(_NO_NEWLINE, text, end) if changes else header.end()


def _end_of_normal_hunk(text: str, start: int) -> int | None:
    header = _NORMAL.match(text, start)
    if not header:
        return None
    end, command = header.end(), header[3]
    for lines, first, last, absent in ((_NORMAL_OLD, 1, 2, "a"), (_NORMAL_NEW, 4, 5, "d")):
        if command != absent:
            side = lines.match(text, end)
            if not side or side[0].count("\n", 0, -1) + 1 != _length(header[first], header[last]):
                return None
            end = _after(_NO_NEWLINE, text, side.end())
            end = _after(_NORMAL_DIVIDER, text, end) if command == "c" and lines is _NORMAL_OLD else end
    return end
