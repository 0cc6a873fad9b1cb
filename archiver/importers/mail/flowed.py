"""Joins the lines of `format=flowed` text (RFC 3676), without harm to the diffs in it."""

from archiver.importers.diffs import HUNK_HEADER

_STARTS_A_DIFF = ("diff -", "--- ", "+++ ", "@@ -")
_SHORTEST_WRAPPED_LINE = 50


def unflowed(text: str, delete_space: bool) -> str:
    """A line that ends in a space goes on in the next, if that is quoted as deeply."""
    lines = text.split("\n")
    pieces: list[str] = []
    open_depth = None
    index = searched = 0
    while index < len(lines):
        line = lines[index]
        if index >= searched and (header := HUNK_HEADER.match(line)):
            hunk, searched = _hunk(lines, index, int(header[2] or 1), int(header[4] or 1), delete_space)
            if hunk:
                pieces += "\n", "\n".join(hunk)
                index, open_depth = searched, None
                continue
        content = line.lstrip(">")
        depth = len(line) - len(content)
        content = content.removeprefix(" ")
        if depth != open_depth or content == "-- " or content.startswith(_STARTS_A_DIFF):
            pieces += "\n", ">" * depth, " " if depth and content else ""
        flows = content.endswith(" ") and content != "-- "
        pieces.append(content[:-1] if flows and delete_space else content)
        open_depth = depth if flows else None
        index += 1
    return "".join(pieces[1:])


def _hunk(lines: list[str], start: int, old: int, new: int, delete_space: bool) -> tuple[list[str], int]:
    """Gives the lines of the hunk at `start`, or none if it is broken, and the index at which the search ended.

    In a hunk, a space at the end of a line may belong to the file, and some programs label a patch as flowed without
    changing it. So several readings are tried, and the first that has the header's numbers of lines is taken.
    """
    furthest, found = start + 1, None
    for is_stuffed, joins_long_lines in ((True, False), (True, True), (False, False)):
        hunk: list[str] = []
        index, old_left, new_left = start, old, new
        while index < len(lines) and min(old_left, new_left) >= 0 and (not hunk or old_left or new_left):
            line, index = _whole_line(lines, index, is_stuffed, joins_long_lines, delete_space)
            if hunk:
                if line[:1] not in "-+ \\":
                    break
                old_left -= line[:1] in "- "
                new_left -= line[:1] in "+ "
            hunk.append(line)
        if old_left == new_left == 0:
            found = hunk, index
            following = lines[index] if index < len(lines) else ""
            is_apart = following in ("", "-- ") or following.startswith(_STARTS_A_DIFF)
            # The rest of a wrapped last line may start like a line of its own, which only the next reading sees.
            if is_apart or not is_stuffed or not hunk[-1].endswith(" ") or len(hunk[-1]) < _SHORTEST_WRAPPED_LINE:
                return found
        furthest = max(furthest, index - 1)
    return found or ([], furthest)


def _whole_line(
    lines: list[str], index: int, is_stuffed: bool, joins_long_lines: bool, delete_space: bool
) -> tuple[str, int]:
    """Reads one line of a hunk, which the sender's program may have wrapped, and gives the index after it."""
    if not is_stuffed:
        return lines[index], index + 1
    if lines[index].startswith(" ") and lines[index][1:2] not in " ":
        return "?", index + 1  # A stuffed line of context would start with two spaces.
    pieces = [lines[index] if lines[index] == " " else lines[index].removeprefix(" ")]
    index += 1
    while index < len(lines) and pieces[-1].endswith(" ") and pieces[-1].strip():
        could_be_its_own = lines[index][:1] in "-+ \\" or lines[index].startswith(_STARTS_A_DIFF)
        if could_be_its_own and not (joins_long_lines and len(pieces[-1]) >= _SHORTEST_WRAPPED_LINE):
            break
        pieces[-1] = pieces[-1][:-1] if delete_space else pieces[-1]
        pieces.append(lines[index].removeprefix(" "))
        index += 1
    return "".join(pieces), index
