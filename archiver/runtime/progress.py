"""How a job tells its caller what it is doing. Only the command line prints."""


class Progress:
    """Hears everything and shows nothing; the command line passes a subclass."""

    def step(self, what: str, done: int, total: int | None = None) -> None:
        """`done` of `total` units of `what` are finished. Cheap enough to call once per file or segment."""

    def note(self, text: str) -> None:
        """Something that the operator should read, even in a log."""


SILENT = Progress()
