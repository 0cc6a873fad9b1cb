"""Logs each storage call to the logger `archiver.storage`. A line has no content and no credentials."""

import logging

_log = logging.getLogger("archiver.storage")


def log_call(verb: str, location: str, key: str) -> None:
    _log.debug("%s %s/%s", verb, location.rstrip("/"), key)
