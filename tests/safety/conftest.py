from hashlib import md5

import pytest

from archiver.publish.destination.marker import KEY as MARKER
from archiver.storage import open_store
from tests.support.events import history, provenance
from tests.support.places import tree

EVENTS = [*history(8), provenance(18), *history(30, start=9)]


def digests(place):
    """A bucket's listing has them, which spares reading every object."""
    store = open_store(place)
    return {entry.key: entry.md5 or md5(store.get(entry.key, entry.size)).hexdigest() for entry in store.list("")}


class Scenario:
    """An archive with some runs behind it, and the command for its next one, by a publisher or a mirror."""

    def __init__(self, cli, export, new_place, job, options):
        self._cli, self._options = cli, options
        self.start, self.end, origin = (new_place("directory") for _ in range(3))
        self.source = origin if job == "mirror" else None
        self._job = job
        for end in (5, 6, 7, 10, 18):
            source = export(EVENTS[:end])
            if job == "mirror":
                cli.ok("publish", source, origin, "--no-site")
            else:
                self.source = source
            if end == 18:
                self.before = cli.ok("verify", self.start)["at"]
                self.copy_to(self.end)
            self.after = cli.ok(*self.command(self.end if end == 18 else self.start))["at"]
        self.expected = digests(self.end)
        del self.expected[MARKER]

    def command(self, dest):
        return [self._job, str(self.source), dest, *self._options]

    def copy_to(self, dest):
        open_store(dest).put(tree(self.start).items())
        return dest

    def check_recovery(self, dest):
        """Readers have the old archive or the new, and one more run sends only what is lacking."""
        assert self._cli.ok("verify", dest)["at"] in (self.before, self.after)
        left = digests(dest)
        lacking = [key for key, want in self.expected.items() if left.get(key) != want and key != "archive/head.json"]
        assert self._cli.ok(*self.command(dest))["files_written"] == len(lacking)
        self.check_finished(dest)

    def check_finished(self, dest):
        found = digests(dest)
        del found[MARKER]
        assert found == self.expected


@pytest.fixture(params=["publish", "mirror"])
def scenario(request, cli, export, new_place, small_segments):
    return lambda *options: Scenario(cli, export, new_place, request.param, options)
