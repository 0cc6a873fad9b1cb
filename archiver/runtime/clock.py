"""The time that goes into documents."""

import os
from datetime import UTC, datetime

from archiver.errors import InvalidInput
from archiver.format.fields import format_time


def now() -> str:
    """The canonical time, to the second. SOURCE_DATE_EPOCH fixes it."""
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    try:
        return format_time(
            datetime.fromtimestamp(int(fixed), UTC) if fixed else datetime.now(UTC).replace(microsecond=0)
        )
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"SOURCE_DATE_EPOCH is {fixed!r}. Set it to whole seconds since 1970, or unset it."
        ) from None
