"""A client of the corpus service that checks the identity and history of every response. See docs/api.md."""

from archiver.client.checkpoint import Checkpoint
from archiver.client.client import Client, Page
from archiver.client.follower import Follower
from archiver.client.replica import Replica
from archiver.format.documents import ImportClaim, Reference
from archiver.protocol.wire import Change, ConversationItem, Filters, MessageItem, RelationshipItem, Unauthorized

__all__ = [
    "Change",
    "Checkpoint",
    "Client",
    "ConversationItem",
    "Filters",
    "Follower",
    "ImportClaim",
    "MessageItem",
    "Page",
    "Reference",
    "RelationshipItem",
    "Replica",
    "Unauthorized",
]
