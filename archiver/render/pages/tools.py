"""The pages whose work is done by scripts in the browser: search, lookup and the verifier."""

from collections.abc import Iterator

from archiver.render.plan import PageContext, PageKind, PageTask, SiteUpdate, Variables
from archiver.render.samples import variables_of
from archiver.render.templating import policy

SUGGESTED_CHANNELS = 500
_PATHS = ("verify.html", "search.html", "lookup.html")
_LAST_CHANNEL_BEGAN = """
SELECT coalesce(min(sequence), 0) FROM site_message_channels WHERE channel = (SELECT max(number) FROM site_channels)
"""


def plan(update: SiteUpdate) -> Iterator[PageTask]:
    if update.is_full_build or update.database.execute(_LAST_CHANNEL_BEGAN).fetchone()[0] > update.since:
        yield from (PageTask(path, path, _read_channel_names) for path in ("search.html", "lookup.html"))
    if update.is_full_build:  # The verifier can check a mirror, so its page may connect to any host.
        yield PageTask("verify.html", "verify.html", known={"policy": policy(connections="'self' http: https:")})


def _read_channel_names(context: PageContext) -> Variables:
    # A name with a NUL can be neither typed nor held in an attribute.
    rows = context.database.execute(
        "SELECT name FROM site_channels WHERE length(name) BETWEEN 1 AND 100 AND NOT instr(name, char(0))"
        f" ORDER BY number LIMIT {SUGGESTED_CHANNELS}"
    )
    return {"channel_names": sorted(name for (name,) in rows)}


KIND = PageKind(plan, variables_of(*_PATHS, channel_names=list[str]), fixed_paths=_PATHS)
