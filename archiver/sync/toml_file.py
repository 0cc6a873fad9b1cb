"""Reads a TOML file into typed structs, with errors that name the line, and spells values as TOML."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from archiver.errors import InvalidInput

Table = TypeVar("Table", bound=msgspec.Struct)
KeyPath = Sequence[str | int]
"""The way from the top of a file to one value, such as `("sources", 0, "path")`."""

MAX_BYTES = 2**20
_MAX_CANDIDATES = 200
_SECRET_NAME = re.compile(r"(?i)password|passwd|secret|token|access_key|\Akey\Z")
_WANTED = {
    str: "a string in quotes",
    bool: "true or false, without quotes",
    list: 'a list of strings, such as ["one", "two"]',
    dict: 'a table of strings, such as { dev = "text" }',
}


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InvalidInput(f"{path} has over {MAX_BYTES:,} bytes, which is too many for a configuration.")
        try:
            self.text = data.decode("utf-8-sig")
            self.values = tomllib.loads(self.text)
        except UnicodeDecodeError:
            raise InvalidInput(f"{path} is not UTF-8 text, as a configuration must be.") from None
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"{path} is not valid TOML: {error}.") from None

    def read(self, kind: type[Table]) -> Table:
        return self._table(kind, self.values, (), dict(_homes(kind, "at the top, before any [table]")))

    def error(self, where: KeyPath, problem: str) -> InvalidInput:
        line = self._line_of(where)
        return InvalidInput(f"{self.path}{f', line {line}' if line else ''}: {problem}", line=line)

    def _table(self, kind: type[Table], values: Any, where: KeyPath, homes: dict[str, str]) -> Table:
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
        arguments: dict[str, Any] = {}
        for key, value in values.items():
            path = (*where, key)
            if key not in fields:
                raise self.error(path, _unknown(key, list(fields), homes))
            name, wanted = fields[key].name, fields[key].type
            if not (table := _table_in(wanted)):
                arguments[name] = self._value(wanted, value, path)
            elif table is wanted and isinstance(value, dict):
                arguments[name] = self._table(table, value, path, homes)
            elif table is not wanted and isinstance(value, list) and all(isinstance(one, dict) for one in value):
                arguments[name] = [self._table(table, one, (*path, n), homes) for n, one in enumerate(value)]
            else:
                raise self.error(path, f"`{key}` must be written as the heading {_heading(key, wanted)}.")
        return kind(**arguments)

    def _value(self, wanted: Any, value: Any, where: KeyPath) -> Any:
        try:
            converted = msgspec.convert(value, wanted)
        except msgspec.ValidationError:
            kind = next(one for one in (wanted, *get_args(wanted)) if (get_origin(one) or one) in _WANTED)
            raise self.error(where, f"`{where[-1]}` must be {_WANTED[get_origin(kind) or kind]}.") from None
        if any("\0" in text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)):
            raise self.error(where, f"`{where[-1]}` holds a NUL character.")
        return converted

    def _line_of(self, where: KeyPath) -> int | None:
        """tomllib keeps no positions. So each mention of the key is renamed in turn, until the value has moved."""
        while where and isinstance(where[-1], int):
            where = where[:-1]
        if not where:
            return None
        mentions = re.finditer(rf"""(?<![\w-]){re.escape(str(where[-1]))}(?=["']?[ \t]*[=.\]])""", self.text)
        for mention in islice(mentions, _MAX_CANDIDATES):
            with suppress(ValueError, LookupError, TypeError):
                found: Any = tomllib.loads(f"{self.text[: mention.start()]}-renamed-{self.text[mention.end() :]}")
                for step in (*where[:-1], "-renamed-"):
                    found = found[step]
                return self.text.count("\n", 0, mention.start()) + 1
        return None


def spelled(text: str) -> str:
    """Returns a string as TOML spells it. That is JSON's spelling, except that DEL needs an escape too."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _table_in(kind: Any) -> type[msgspec.Struct] | None:
    """Returns the struct of a field that is a table or a list of tables."""
    inner = get_args(kind)[0] if get_origin(kind) is list else kind
    return inner if isinstance(inner, type) and issubclass(inner, msgspec.Struct) else None


def _heading(key: str, kind: Any) -> str:
    return f"[[{key}]]" if get_origin(kind) is list else f"[{key}]"


def _homes(kind: type[msgspec.Struct], home: str) -> Iterator[tuple[str, str]]:
    """Yields each key of the file, with the place where it belongs."""
    for field in msgspec.structs.fields(kind):
        if table := _table_in(field.type):
            yield from _homes(table, f"under {_heading(field.encode_name, field.type)}")
        yield field.encode_name, home


def _unknown(key: str, known: list[str], homes: dict[str, str]) -> str:
    plain = key[:80].lower().replace("-", "_")
    if plain in homes and plain not in known:
        return f"`{key}` is not a key here. `{plain}` belongs {homes[plain]}."
    (nearest,) = get_close_matches(plain, known, 1, 0)
    problem = f"`{key[:80]}` is not a key here. The nearest one is `{nearest}`."
    if (elsewhere := get_close_matches(plain, list(homes), 1, 0.8)) and elsewhere[0] not in known:
        return f"{problem} `{elsewhere[0]}` belongs {homes[elsewhere[0]]}."
    return problem + " Secrets come from the environment, and never from this file." * bool(_SECRET_NAME.search(key))
