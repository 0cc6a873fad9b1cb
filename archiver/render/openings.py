"""Takes the opening words of messages, which lists show as previews and untitled conversations use as titles."""

import re

from archiver.reader.index.messages import StoredMessage
from archiver.render import labels

LENGTH = 160
_READ_CHARACTERS = 2000

_MARKDOWN_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)|<((?:https?|mailto):[^\s<>]*)>")
_MARKDOWN_MARKS = re.compile(r"\\([!-/:-@\[-`{-~])|^#{1,6} |\*\*|~~|`+", re.MULTILINE)
_GREETING = re.compile(r"\s*(?:hi|hello|hey|dear|greetings)\b[^\n.?]{0,40}[,!:]?\n(?=\s*\S)", re.IGNORECASE)
_NOT_OWN_WORDS = (">", "[[alternative HTML", "-----")


def opening(message: StoredMessage, length: int = LENGTH) -> str:
    """Return the first words that the author wrote, leaving out a greeting, quotations and a signature."""
    text = message.body[:_READ_CHARACTERS]
    if message.content_type == "text/markdown":
        text = _MARKDOWN_MARKS.sub(lambda mark: mark[1] or "", _MARKDOWN_LINK.sub(r"\1\2", text))
    elif greeting := _GREETING.match(text):
        text = text[greeting.end() :]
    own, size = [], 0
    for line in text.partition("\n-- \n")[0].splitlines():
        if not (line.lstrip().startswith(_NOT_OWN_WORDS) or line.endswith((" wrote:", " writes:"))):
            own.append(line)
            if (size := size + len(line.strip())) > length:
                break
    return labels.clip(" ".join(own), length) or labels.clip(text, length)
