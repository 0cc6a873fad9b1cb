"""What it costs to publish the takedown of one message, against a whole build of the same corpus."""

import sqlite3
from contextlib import closing

from tests.bench.measure import archiver, cost, files_in, row, table, verdict, written

PLACES = {"an early": 0.01, "a middle": 0.5, "a recent": 0.99}


def takedown(given):
    whole = given.typical_mail_build().published
    with closing(sqlite3.connect(given.corpus)) as database:
        messages = [name for (name,) in database.execute("SELECT message_id FROM messages ORDER BY sequence")]
    table("work", "`remove`", "`publish`", "written", "time against a whole build", "target")
    row("a whole build", "", cost(whole), files_in(given.site_of_mail), "", "")
    for name, place in PLACES.items():
        removed = archiver("remove", given.corpus, messages[int(place * len(messages))], "--reason", "Asked", "--yes")
        run = archiver("publish", given.corpus, given.site_of_mail, "--supersede", removed.result["previous_lineage"])
        share = run.seconds / whole.seconds
        work = f"the takedown of {name} message"
        row(work, cost(removed), cost(run), written(run), f"{share:.0%}", verdict("50%", share <= 0.5))
