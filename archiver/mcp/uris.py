"""The URIs of resources. Each holds the corpus id, so that it means the same on any connection."""

import re
from typing import NamedTuple

from archiver.errors import CorpusIdentityMismatch, InvalidInput
from archiver.protocol.wire import uuid_in

SCHEME = "archiver://"
_URI = re.compile(rf"{SCHEME}([^/]+)/(?:(changes|channels)|(messages|conversations)/([^/]+))")


class Resource(NamedTuple):
    kind: str
    """One of `changes`, `channels`, `messages` and `conversations`. The last two have an id."""
    id: str = ""

    def uri(self, corpus_id: str) -> str:
        return f"{SCHEME}{corpus_id}/{self.kind}" + (f"/{self.id}" if self.id else "")


def resource_in(uri: str, corpus_id: str) -> Resource:
    """Invert `Resource.uri`. Another corpus's URI is refused, even if this corpus has the same id, as a fork does."""
    if not (match := _URI.fullmatch(uri)):
        raise InvalidInput(f"{uri[:200]!r} is no resource's URI. Those begin with {SCHEME}{corpus_id}/.")
    if (named := uuid_in(match[1], "The URI's corpus id")) != corpus_id:
        raise CorpusIdentityMismatch(f"That URI is of corpus {named}, but this server has corpus {corpus_id}.")
    return Resource(match[2]) if match[2] else Resource(match[3], uuid_in(match[4], "The id in the URI"))
