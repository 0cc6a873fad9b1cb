"""Every failure that a user can meet. The codes and exit statuses are a contract with scheduled jobs."""

from typing import Any, ClassVar


class ArchiverError(Exception):
    """A failure. Its message names the file and line or the object, what was expected and found, and what to do."""

    code: ClassVar[str]
    exit_status: ClassVar[int]

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def as_json(self) -> dict[str, Any]:
        return {"ok": False, "error": {"code": self.code, "message": self.message, **self.details}}


class InternalError(ArchiverError):
    code = "internal_error"
    exit_status = 1


class WrongUsage(ArchiverError):
    """An option does not fit the input. The command line itself reports mistakes that need no input to be seen."""

    code = "usage"
    exit_status = 2


class InvalidInput(ArchiverError):
    code = "invalid_input"
    exit_status = 3


class IdempotencyConflict(ArchiverError):
    code = "idempotency_conflict"
    exit_status = 3


class ForkPreparationIncomplete(ArchiverError):
    code = "fork_preparation_incomplete"
    exit_status = 3


class NotFound(ArchiverError):
    code = "not_found"
    exit_status = 4


class Unavailable(ArchiverError):
    code = "unavailable"
    exit_status = 5


class LineageUnavailable(ArchiverError):
    code = "lineage_unavailable"
    exit_status = 5


class CorpusIdentityMismatch(ArchiverError):
    code = "corpus_identity_mismatch"
    exit_status = 6


class HistoryLineageMismatch(ArchiverError):
    code = "history_lineage_mismatch"
    exit_status = 6


class HistoryDiscontinuity(ArchiverError):
    code = "history_discontinuity"
    exit_status = 7


class IntegrityFailure(ArchiverError):
    code = "integrity_failure"
    exit_status = 8


class UnverifiedProvenance(ArchiverError):
    code = "unverified_provenance"
    exit_status = 9
