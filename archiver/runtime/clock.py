"""Provides the time that is recorded in documents."""

import os
import time
from datetime import UTC, datetime

from archiver.errors import InvalidInput
from archiver.format.fields import format_time


def now() -> str:
    """Return the current time in canonical form, to the second, or SOURCE_DATE_EPOCH if that is set."""
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    try:
        return format_time(datetime.fromtimestamp(int(fixed or time.time()), UTC))
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"SOURCE_DATE_EPOCH is {fixed!r}. Set it to whole seconds since 1970, or unset it."
        ) from None
