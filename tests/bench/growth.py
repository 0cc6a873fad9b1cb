"""What ten times the input costs.

Each part is a generator of rows for one size. `side_by_side` runs it at both sizes, and prints a row once it has both.
"""

from functools import cached_property
from itertools import islice
from typing import NamedTuple

from archiver.reader import open_archive
from tests.bench import generate
from tests.bench.measure import Run, archiver, cost, files_in, fresh, row, table, typical, verdict, written

ADDITIONS = 9
NEW = 100


def _in_proportion(time, memory):
    return verdict("12 and 1.5", time <= 12 and memory <= 1.5)


def _constant(time, memory):
    return verdict("1.5", time <= 1.5)


class Row(NamedTuple):
    name: str
    run: Run
    targets: tuple = (_in_proportion,)
    note: str = ""


class MailingList:
    """A generated list. Its mail, corpus and site are each made once, by the first part that needs them."""

    def __init__(self, folder, count):
        self.folder, self.count, self.source = folder, count, generate.mails()
        self.corpus, self.out = folder / "corpus.db", folder / "out"

    @cached_property
    def mail(self):
        return generate.write_mail(fresh(self.folder) / "mail", self.source, self.count)

    @cached_property
    def imported(self):
        return archiver("import", self.corpus, self.mail)

    @cached_property
    def published(self):
        assert self.imported.result["imported"] == self.count
        return archiver("publish", self.corpus, self.out)

    def new_mail(self, path):
        path.write_text("".join(islice(self.source, NEW)))
        return path


def side_by_side(part, small, large, unit="messages"):
    table("work", f"{small.count:,} {unit}", f"{large.count:,} {unit}", "time", "CPU time", "memory", "target")
    for one, ten in zip(part(small), part(large), strict=True):
        time, memory = ten.run.seconds / one.run.seconds, ten.run.megabytes / one.run.megabytes
        row(
            one.name,
            *("; ".join(filter(None, [cost(size.run), size.note])) for size in (one, ten)),
            f"{time:.1f} times",
            f"{one.run.cpu:.2f} to {ten.run.cpu:.2f} s",
            f"{memory:.2f} times",
            "; ".join(target(time, memory) for target in one.targets),
        )


def _mirror(out, *options):
    run = archiver("mirror", out, copy := out.with_name("mirror"), *options)
    fresh(copy)
    return run


def building(given):
    yield Row("import", given.imported)
    yield Row("publish", given.published, note=files_in(given.out))
    yield Row("verify", archiver("verify", given.out))
    yield Row("mirror", _mirror(given.out))
    imports, additions = [], []
    for _ in range(ADDITIONS):
        imports.append(archiver("import", given.corpus, given.new_mail(given.folder / "new.mbox")))
        additions.append(archiver("publish", given.corpus, given.out))
    assert {run.result["imported"] for run in imports} == {NEW}
    yield Row(f"import {NEW} more", typical(imports), (_constant,))
    yield Row(f"publish {NEW} more", typical(additions), (_constant,))
    yield Row(f"the worst of those {ADDITIONS} publishes", max(additions, key=lambda run: run.seconds), ())


def corrections(given):
    """Both commands change the first file of mail, so all later events have to be hashed again."""
    lineage = given.published.result["history_lineage"]
    first = min(given.mail.iterdir())
    first.write_text(first.read_text().replace("\n\nFrom ", "\nThe mail was cut before this line.\n\nFrom ", 1))
    amended = archiver("amend", given.corpus, given.mail, "--yes")
    assert amended.result["history_lineage"] != lineage
    yield Row("`amend` one message", amended)
    yield Row(
        "`remove` one message", archiver("remove", given.corpus, "<50@example.org>", "--reason", "Asked", "--yes")
    )
    run = archiver("publish", given.corpus, given.out, "--supersede", lineage)
    yield Row("publish both", run, note=written(run))


def syncing(given):
    """One first run serves both homes: without a corpus file, it does the same work in a temporary one."""
    mail, home = given.mail, given.folder / "sync"
    (home / "new").mkdir(parents=True)
    archiver("key", home / "key")
    config, names = home / "archiver.toml", (home / f"new/{number}.mbox" for number in range(10**6))
    in_file = 'corpus = "corpus.db"\n'
    sources = "".join(f'[[sources]]\npath = "{path}"\n' for path in (mail, home / "new"))
    config.write_text(f'destination = "out"\nkey_file = "key"\n{in_file}{sources}')

    def sync(new_mail, cache):
        if new_mail:
            given.new_mail(next(names))
        run = archiver("sync", config, ARCHIVER_CACHE_DIR=cache)
        assert (run.result["new_events"] >= NEW) if new_mail else not run.result["files_written"]
        return run

    cache, nothing = home / "cache", "with nothing new"
    yield Row("first `sync`", sync(True, cache))
    yield Row(f"`sync` {NEW} more, corpus file", typical([sync(True, cache) for _ in range(5)]), (_constant,))
    yield Row(f"`sync` {nothing}, corpus file", typical([sync(False, cache) for _ in range(3)]), (_constant,))
    config.write_text(config.read_text().replace(in_file, ""))
    yield Row(f"`sync` {NEW} more, no file or cache", sync(True, fresh(cache)))
    yield Row(f"`sync` {NEW} more, no file", typical([sync(True, cache) for _ in range(5)]), (_constant,))
    runs = [sync(False, fresh(cache)) for _ in range(3)]
    yield Row(f"`sync` {nothing}, no file or cache", typical(runs), (_constant,))
    fresh(home)


def attachments(given):
    """Both sizes should be large enough to start workers, each of which has memory of its own."""
    mail = generate.write_mail(fresh(given.folder) / "mail", generate.mails_with_files(), given.count)
    yield Row("import", archiver("import", given.corpus, mail))
    run, stored = archiver("publish", given.corpus, given.out), given.out / "archive/attachments"
    assert len(list(stored.iterdir())) == given.count
    yield Row("publish", run, note=files_in(stored))
    yield Row("verify", archiver("verify", given.out))
    yield Row("mirror", _mirror(given.out))
    yield Row("export", archiver("export", given.out, "--output", given.folder / "events.jsonl"))
    fresh(given.folder)


def merging(given):
    """Publishes up to just before the search index joins the most segments that it can, then times the next run."""
    assert given.published
    spans = list(open_archive(given.out).spans())
    tier = max(size for size in (1, 4, 16, 64, 256) if size == 1 or size < len(spans))
    at, out = spans[tier - 1].last_sequence, given.folder / "merging"
    for bounds in (["--at", at - 50], ["--after", at - 50, "--at", min(at + 100, spans[-1].last_sequence)]):
        archiver("export", given.corpus, *bounds, "--output", export := fresh(given.folder / "part.jsonl"))
        run = archiver("publish", export, out)
    fresh(out, export)
    yield Row("the first run that merges the highest search tier", run, (), f"{tier} segments, {written(run)}")
