"""Builds the OpenAPI document from the same routes and types that the service uses."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

import msgspec

from archiver import __version__
from archiver.protocol import wire
from archiver.service import routes
from archiver.service.parameters import PARAMETERS

_UUID = {"type": "string", "format": "uuid"}
_DIGEST = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
_BEARER: dict[str, list[str]] = {"bearer": []}
_STREAM = (
    "First an event `ready` with no id, whose data is a Start. Then events `change`, each with its sequence as id and "
    "a Change as data. An event `end`, whose data is a Failure, says why the service closes the stream."
)


@cache
def document() -> dict[str, Any]:
    bodies = [route.body for route in routes.WRITES if route.body]
    kinds = [wire.Failure, *bodies, *(route.answer for route in routes.READS + routes.WRITES)]
    _, schemas = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    paths: dict[str, dict[str, Any]] = defaultdict(dict)
    for route in routes.READS + routes.WRITES:
        paths[route.path][route.method.lower()] = _read(route) if route.method == "GET" else _write(route)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "archiver corpus service",
            "version": __version__,
            "description": "One corpus and one lineage. Compare the identity in every answer before using it.",
        },
        "paths": paths,
        "components": {
            "schemas": _portable(schemas),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": "From `archiver token`"}},
        },
    }


def _read(route: routes.Route) -> dict[str, Any]:
    answer = _answer(route.summary, route.answer)
    parameters = [_parameter(name, "query", *PARAMETERS[name], required=name == "q") for name in route.parameters]
    if route is routes.STREAM:
        answer |= {"description": _STREAM, "content": {"text/event-stream": {"schema": {"type": "string"}}}}
        parameters.append(_parameter(wire.LAST_EVENT_ID, "header", PARAMETERS["after"][0], "Overrides `after`."))
    failures = {status: failure for status, failure in _failures().items() if status not in ("403", "413")}
    return _operation(route, parameters, {"200": answer, **failures}) | {"security": [_BEARER, {}]}


def _write(route: routes.Route) -> dict[str, Any]:
    token = {"type": "string", "pattern": f"^{wire.OPERATION_TOKEN_PATTERN}$"}
    parameter = _parameter(wire.OPERATION_TOKEN, "header", token, "A repeat with the same input gets the first result.")
    answers = {str(route.status): _answer("Written, and on disk", route.answer), **_failures()}
    body = {"requestBody": {"required": True, "content": _content(route.body)}} if route.body else {}
    return _operation(route, [parameter], answers) | {"security": [_BEARER], **body}


def _operation(route: routes.Route, parameters: list[dict[str, Any]], answers: dict[str, Any]) -> dict[str, Any]:
    ids = [
        _parameter(name, "path", _DIGEST if name == "sha256" else _UUID, "A local id.", True)
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    expectations = [
        _parameter(wire.EXPECTED_CORPUS_ID, "header", _UUID, "Answer 412 if this is another corpus."),
        _parameter(wire.EXPECTED_LINEAGE, "header", _UUID, "Answer 412 if this is another lineage."),
    ]
    return {
        "operationId": route.name,
        "summary": route.summary,
        "parameters": ids + parameters + expectations,
        "responses": answers,
    }


def _parameter(name: str, place: str, schema: dict[str, Any], text: str, required: bool = False) -> dict[str, Any]:
    return {"name": name, "in": place, "required": required, "description": text, "schema": schema}


def _content(kind: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind.__name__}"}}}


def _answer(description: str, kind: type, identified: bool = True) -> dict[str, Any]:
    headers = {name: {"required": identified, "schema": _UUID} for name in (wire.CORPUS_ID, wire.LINEAGE)}
    return {"description": description, "headers": headers, "content": _content(kind)}


def _failures() -> dict[str, Any]:
    codes = defaultdict(list, {413: ["invalid_input"], 500: ["internal_error"]})
    for kind, status in wire.STATUSES.items():
        codes[status].append(kind.code)
    return {str(status): _answer(", ".join(names), wire.Failure, status != 503) for status, names in codes.items()}


def _portable(value: Any) -> Any:
    """JSON Schema's patterns are JavaScript's, which has no \\A and \\Z."""
    if isinstance(value, dict):
        return {key: _portable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_portable(inner) for inner in value]
    return f"^{value[2:-2]}$" if isinstance(value, str) and value.startswith(r"\A") else value
