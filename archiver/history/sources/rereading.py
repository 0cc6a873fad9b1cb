"""Opens a source as often as a run needs it, which is more than once when the destination has to be mended."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO

from archiver.format.attachments import Attachment
from archiver.format.export import encode_export
from archiver.history.sources.export_file import ExportFile
from archiver.history.sources.source import Source


class Rereader(ExitStack):
    """Only the source that was opened last can be read."""

    latest: Source

    def __init__(self, open_source: Callable[[], Source]) -> None:
        super().__init__()
        self._open_source = open_source
        self._current = self.enter_context(ExitStack())
        self.pipe: ExportFile | None = None
        self._copy: IO[bytes] | None = None

    def can_reopen(self) -> bool:
        return not (self.pipe and self.pipe.was_read and not self._copy)

    def open(self) -> Source:
        """A pipe that is opened a second time is first copied to a temporary file, so it must not have been read."""
        pipe = self.pipe
        if pipe and not self._copy:
            self._copy = self.enter_context(tempfile.NamedTemporaryFile(prefix="archiver-"))  # noqa: SIM115

            def if_supplied(attachment: Attachment) -> bytes | None:
                return pipe.attachment(attachment) if pipe.attachment_lines.get(attachment.sha256) else None

            self._copy.writelines(encode_export(pipe.header, pipe.records(pipe.header.after), if_supplied))
            self._copy.flush()
        self._current.close()
        source = self.latest = ExportFile(self._copy.name) if self._copy else self._open_source()
        self._current.callback(source.close)
        if pipe:
            source.name = pipe.name
        elif isinstance(source, ExportFile) and source.is_pipe:
            self.pipe = source
        return source
