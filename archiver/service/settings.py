"""The operator's choices for a running service."""

from collections.abc import Sequence
from typing import NamedTuple


class Settings(NamedTuple):
    base_url: str | None = None
    """The address of the site that the corpus is published to, with a final slash."""
    allowed_hosts: Sequence[str] = ()
    """The names, besides those of loopback, that `/mcp` accepts in Host and Origin."""
    import_from: Sequence[str] = ()
    """The archives that the MCP tool `import_message` may read."""
