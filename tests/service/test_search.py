"""The service answers the cases of the site's search, from an index that it keeps in the corpus file."""

import sqlite3
from contextlib import closing

from archiver.client import Client
from archiver.service import search_index
from tests.search import cases
from tests.service.running import Service, issue
from tests.support.events import write_export


def test_the_service_answers_the_sites_cases(start, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(search_index, "_RUN_BYTES", 2000)
    path = tmp_path / "corpus.db"
    cli.ok("restore", write_export(tmp_path / "events.jsonl", cases.EXPORT), path)
    service = start(Service, path, issue(path))
    client = Client(service.url, service.token)
    for query, expected in cases.WHOLE.items():
        assert sorted(item.sequence for item in client.search(query, grouped=True) if not item.left_out) == expected
    for query in ("walrus otter zebra", "walrsu", "libraries"):
        best = next(client.search(query))
        assert (best.sequence, list(best.left_out)) == cases.FIRST[query]
    assert next(client.search(cases.ERROR)).sequence == 15
    for query, complaint in list(cases.REFUSED.items())[:-1]:
        assert complaint in service.get("search.json", q=query).json()["error"]["message"]
    assert [item.sequence for item in client.search("heron", limit=1, order="oldest")] == [20, 21, 23, 22]
    page = service.get("search.json", q="guide").json()
    assert (page["total"], page["items"][0]["snippet"]) == (1, "Set JAVA_HOME to a*b*c, see the guide & m[[2]]")


def test_searches_between_single_writes_leave_few_runs(service, client):
    for count in range(1, 21):
        client.post("a note")
        assert service.get("search.json", q="notes").json()["total"] == count
    with closing(sqlite3.connect(service.path)) as database:
        assert database.execute("SELECT count(*) FROM derived_search_runs").fetchone()[0] <= 4
