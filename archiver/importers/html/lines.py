"""What is kept of an HTML document: a flat list of lines, each with the quotations and list items around it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec


@dataclass(eq=False, slots=True)
class Container:
    """A quotation or a list item. Two that look alike are still two, so containers compare by identity."""

    marker: str
    """What starts its first line, such as `> `, `- ` or `3. `."""

    @property
    def is_quotation(self) -> bool:
        return self.marker == "> "


class Style(NamedTuple):
    """The fields are in the order in which Markdown nests them, the outermost first."""

    link: str = ""
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    image: str = ""


class StyledText(NamedTuple):
    style: Style
    text: str
    """White space is as in the source, except for the line ends that a browser ignores."""


class Line(msgspec.Struct, gc=False):
    containers: tuple[Container, ...]
    spans: list[StyledText]
    starts_paragraph: bool
    kind: Literal["text", "heading", "code", "rule", "table"] = "text"
    """A whole code block or table counts as one line."""
    detail: str = ""
    """A heading's `#` marks, or a code block's language."""
    table: "Table | None" = None

    @property
    def text(self) -> str:
        return "".join([span.text for span in self.spans])


class Table(NamedTuple):
    rows: list[list[list[StyledText]]]
    alignments: list[str]
