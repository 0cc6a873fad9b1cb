"""Makes up the values on which a theme is tested, from their types, so that a new attribute needs no sample."""

from collections.abc import Callable
from types import UnionType
from typing import Any, get_args, get_origin

from msgspec import structs

ID = "11111111-1111-4111-8111-111111111111"
OTHER_ID = "22222222-2222-4222-8222-222222222222"
TIME = "2026-10-21T09:30:00Z"
PATH = "sample.html"
_NEVER_EMPTY = ("posts", "outline", "bars", "years")


def sample(annotation: Any, full: bool, name: str = "") -> Any:
    """Return a value of a type. Unless `full` is set, optional values are None, lists are empty and numbers are 0."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return sample(parts[0], full, name) if full else None
    if origin is list:
        return [sample(parts[0], full)] * (2 if full else name in _NEVER_EMPTY)
    if origin is dict:
        return {TIME[:4]: sample(parts[1], full, name)}
    if origin is tuple:
        return tuple(sample(part, full, "_at") for part in parts)
    if annotation in (int, float, bool):
        return annotation(full)
    if issubclass(annotation, str):
        is_time = name.endswith(("_at", "month", "updated"))
        return annotation(TIME if is_time else ID if name.endswith("_id") else "sample")
    # The archive's own documents check their fields, so the page that shows one supplies it.
    fields = [field for field in structs.fields(annotation) if field.name != "provenance"]
    return annotation(**{field.name: sample(field.type, full, field.name) for field in fields})


def variables_of(*templates: str, **types: Any) -> Callable[[bool], list[tuple[str, dict[str, Any]]]]:
    """Return a `PageKind.samples` for templates whose variables have these names and types."""
    return lambda full: [(one, {name: sample(types[name], full, name) for name in types}) for one in templates]
