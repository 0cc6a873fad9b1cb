"""Small archives, and a corpus to import them into."""

import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from archiver.corpus.database import Corpus
from archiver.format.events import MessageCreated, RelationshipAsserted
from archiver.importers.ids import derived_id, mail_id

SEPARATOR = b"From planner@example.org  Mon Mar  2 10:00:00 2020\n"


def mail(name="one", body=None, minute=0, **fields):
    """Its Message-ID is <name@mail.test>, and its body its name. A field that is None is left out."""
    head = {
        "From": "Planner <planner@example.org>",
        "Date": format_datetime(datetime(2020, 3, 2, 10, tzinfo=UTC) + timedelta(minutes=minute)),
        "Subject": f"About {name}",
        "Message-ID": f"<{name}@mail.test>",
        **{key.replace("_", "-"): value for key, value in fields.items()},
    }
    body = name if body is None else body
    text = "".join(f"{key}: {value}\n" for key, value in head.items() if value is not None) + "\n"
    return text.encode(errors="surrogateescape") + (body if isinstance(body, bytes) else body.encode()) + b"\n"


def reply(name, *ancestors, **fields):
    ids = [f"<{ancestor}@mail.test>" for ancestor in ancestors]
    return mail(name, References=" ".join(ids), In_Reply_To=ids[-1], **fields)


def mbox(*mails):
    return b"\n".join(SEPARATOR + one for one in mails)


def multipart(kind, *parts, name="one", **fields):
    body = "".join(f"--{kind}\n{part}\n" for part in parts) + f"--{kind}--"
    return mail(name, body, Content_Type=f"multipart/{kind}; boundary={kind}", **fields)


class Importer:
    def __init__(self, cli, folder):
        self.cli = cli
        self.folder = folder
        self.corpus = folder / "corpus.db"
        self._inputs = 0

    def write(self, files):
        """A new folder. `files` maps paths to bytes or to JSON values; bytes alone are one file."""
        self._inputs += 1
        root = self.folder / f"input-{self._inputs}"
        for name, content in (files if isinstance(files, dict) else {"list.txt": files}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return root

    def __call__(self, files, *options):
        result = self.cli.ok("import", self.corpus, self.write(files), *options)
        assert result["read"] == sum(result[key] for key in ("imported", "duplicate", "excluded", "rejected"))
        return result

    def counts(self, files, *options):
        result = self(files, *options)
        return tuple(result[key] for key in ("imported", "duplicate", "excluded", "rejected"))

    def one(self, files, *options):
        assert self.counts(files, *options) == (1, 0, 0, 0)
        return self.messages()[-1]

    def events(self):
        with Corpus(self.corpus) as corpus, corpus.read() as view:
            return [record.event for record in view.records()]

    def messages(self):
        return [event.data for event in self.events() if isinstance(event, MessageCreated)]

    def bodies(self):
        return [message.body for message in self.messages()]

    def replies(self):
        """Pairs of the bodies of a reply and its parent."""
        bodies = {message.message_id: message.body for message in self.messages()}
        links = [event.data for event in self.events() if isinstance(event, RelationshipAsserted)]
        assert all(link.kind == "replies-to" for link in links)
        return sorted((bodies[link.source_message_id], bodies[link.target_message_id]) for link in links)

    def conversations(self):
        """The bodies in each."""
        found = {}
        for message in self.messages():
            found.setdefault(message.conversation_id, []).append(message.body)
        return sorted(found.values())


def stored_earlier(importer, *messages):
    """Makes the corpus of messages as some other version stored them. Each is `mail()` but for the given fields."""
    lines = [{"corpus_id": derived_id("corpus"), "history_lineage": derived_id("lineage")}]
    for sequence, fields in enumerate(messages, 1):
        data = {
            "message_id": mail_id("one@mail.test"),
            "conversation_id": derived_id("conversation"),
            "author": "Planner",
            "title": "About one",
            "channel": "mail",
            "content_type": "text/plain",
            "metadata": {"source": "mail"},
            **fields,
        }
        time = data.pop("occurred_at", "2020-03-02T10:00:00Z")
        lines.append(
            {"schema_version": 1, "sequence": sequence, "type": "message.created", "occurred_at": time, "data": data}
        )
    export = importer.write("\n".join(map(json.dumps, lines)).encode()) / "list.txt"
    importer.cli.ok("restore", export, importer.corpus)
