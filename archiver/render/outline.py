"""Flattens the reply tree of one page. Replies may precede their parents, and may form cycles."""

from collections.abc import Mapping, Sequence


def outline(sequences: Sequence[int], parents: Mapping[int, int]) -> list[tuple[int, int]]:
    """Return each message once, with its depth. A message follows its parent, if that is among them."""
    children: dict[int, list[int]] = {sequence: [] for sequence in sequences}
    roots: list[int] = []
    for sequence in sequences:
        children.get(parents.get(sequence, 0), roots).append(sequence)
    depths: dict[int, int] = {}
    for root in (*roots, *sequences):  # A message that no root leads to is in a cycle, or below one.
        stack = [(root, 0)]
        while stack:
            sequence, depth = stack.pop()
            if sequence not in depths:
                depths[sequence] = depth
                stack += [(child, depth + 1) for child in reversed(children[sequence])]
    return list(depths.items())
