"""The document that the service serves, against what the service does."""

import json
import re

import pytest
from jsonschema import Draft202012Validator, ValidationError
from openapi_spec_validator import validate

from archiver.corpus.creation import writing
from archiver.protocol import wire
from tests.service.running import Service, issue
from tests.service.test_writes import CLAIM
from tests.support.events import OTHER


def conform(document, schema, value):
    Draft202012Validator({**schema, "components": document["components"]}).validate(value)


@pytest.mark.slow
def test_every_operation_answers_as_the_document_says(start, service, client, cli, tmp_path):
    document = service.request("GET", "openapi.json").json()
    validate(document)
    assert r"\\A" not in json.dumps(document)
    first = client.post("a note", title="Notes", channel="ops")
    links = [client.relate(first.message_id, "amends", first.message_id).relationship_id for _ in range(3)]
    client.retract(links[0])
    cli.ok("fork", service.path, tmp_path / "fork.db", "--context", "trial")
    with writing(tmp_path / "fork.db") as write:
        file = write.add_attachment(b"a file")
    fork = start(Service, tmp_path / "fork.db", issue(tmp_path / "fork.db"), public=False)
    unwitnessed = start(Service, fork.path, lineage=OTHER)
    values = {
        "conversation_id": first.conversation_id, "message_id": first.message_id, "relationship_id": links[1],
        "after": 0, "at": 5, "limit": 1, "offset": 0, "q": "note", "order": "newest", "grouped": 1, "channel": "ops",
        "before": 5, "skip": 0, "author": "planner", "in_channel": "ops", "since": 2000, "until": 2100, "sha256": file,
    }  # fmt: skip
    bodies = {
        "NewMessage": {"body": "x", "metadata": {"a": "b"}, "import_provenance": CLAIM},
        "NewRelationship": {"source_message_id": first.message_id, "target_message_id": first.message_id, "kind": "a"},
    }
    allowed = {"Authorization": f"Bearer {fork.token}"}
    tried = 0
    for template, operations in document["paths"].items():
        for method, operation in operations.items():
            names = [parameter["name"] for parameter in operation["parameters"] if parameter["in"] == "query"]
            path = template.format(**values) + "?" + "&".join(f"{name}={values[name]}" for name in names)
            body = None
            if "requestBody" in operation:
                schema = operation["requestBody"]["content"]["application/json"]["schema"]
                body = bodies[schema["$ref"].rpartition("/")[2]]
                conform(document, schema, body)
            for server, headers, more, status in [
                (fork, allowed, "", min(operation["responses"])),
                (fork, allowed, "&unknown=1", "400"),
                (fork, {}, "", "401"),
                (fork, allowed | {wire.EXPECTED_LINEAGE: OTHER}, "", "412"),
                (unwitnessed, allowed, "", "503"),
            ]:
                response = server.request(method.upper(), path + more, headers, json=body, preload_content=False)
                assert str(response.status) == status, (path, response.data)
                described = operation["responses"][status]
                for name, header in described["headers"].items():
                    assert (name in response.headers) == header["required"]
                kind = response.headers["Content-Type"].partition(";")[0]
                schema = described["content"][kind]["schema"]
                if kind == "application/json":
                    conform(document, schema, response.json())
                    assert response.status < 400 or response.json()["error"]["code"] in described["description"]
                response.close()
            tried += 1
    assert tried == 17

    with fork.stream(headers=allowed) as events:
        for name in ("Start", *["Change"] * 8):
            conform(document, {"$ref": f"#/components/schemas/{name}"}, next(events)["data"])
    with pytest.raises(ValidationError, match=re.escape("does not match")):
        conform(document, {"$ref": "#/components/schemas/Reference"}, {"corpus_id": "7", "message_id": OTHER})
