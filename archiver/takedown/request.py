"""What the operator asks to have taken down."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TakedownRequest:
    message_ids: tuple[str, ...] = ()
    """These are message ids, Message-IDs, permalinks or old URLs. With `attachments`, the messages themselves stay."""
    authors: tuple[str, ...] = ()
    """These are names or author keys."""
    senders: tuple[str, ...] = ()
    """These are the addresses, chat user ids or author keys of people who are erased, and kept out of later imports."""
    channels: tuple[str, ...] = ()
    attachments: tuple[str, ...] = ()
    """These are the names, hashes or links of files. They go from `message_ids` if there are any, or else from all."""
    texts: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """These are further names of the senders, such as a nickname."""
    blank_names: bool = False
    keep_quotes: bool = False
    bar: bool = False
    """If this is true, the texts and senders are kept out of later messages even if no event has them now."""
