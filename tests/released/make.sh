#!/bin/sh
# Makes c637d27.tar.xz. Run it in an empty folder, where `python -m archiver` is release c637d27.
set -eu
here=$(dirname "$0")
export SOURCE_DATE_EPOCH=1792540800
archiver() { python -P -m archiver "$@"; }

archiver restore "$here/../../examples/events.jsonl" corpus.db
archiver backup corpus.db backup.db
archiver publish corpus.db archive --title "Tidewatch"
archiver mirror archive mirror --no-site
archiver verify archive --checkpoint checkpoint.json

python -P -m archiver serve corpus.db --port 48637 --public &
sleep 10
python -P -c '
from archiver.client import Client, Follower
with Client("http://127.0.0.1:48637/") as client, Follower(client, "follower.db") as follower:
    follower.catch_up(lambda change: None)'
kill $!
wait

archiver import imported.db "$here/sources"
leave=$(python -P -c 'from archiver.importers.ids import mail_id; print(mail_id("leave@harbour.example"))')
archiver remove imported.db "$leave" --reason "Asked for" --yes

tar --owner=0 --group=0 --numeric-owner --sort=name --mtime="@$SOURCE_DATE_EPOCH" -cJf "$here/c637d27.tar.xz" -- *
