"""A file's first bytes, and its text."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.progress import progress

SAMPLE_BYTES = 2**18


@dataclass(frozen=True)
class Source:
    path: Path
    size: int
    gzipped: bool
    head: bytes

    @classmethod
    def open(cls, path: Path) -> "Source":
        size = path.stat().st_size
        limits.check_bytes(path, size, limits.FILE_BYTES)
        with path.open("rb") as file:
            gzipped = file.read(3) == b"\x1f\x8b\x08"
            file.seek(0)
            head = (gzip.GzipFile(fileobj=file) if gzipped else file).read(SAMPLE_BYTES)
        return cls(path, size, gzipped, head)

    @property
    def fits_sample(self) -> bool:
        return len(self.head) < SAMPLE_BYTES

    @cached_property
    def encoding(self) -> str:
        encoding = json.detect_encoding(self.head)  # any Unicode, with or without a byte-order mark
        try:
            codecs.getincrementaldecoder(encoding)().decode(self.head)
        except UnicodeDecodeError:
            return "cp1252"  # what Excel calls CSV
        return encoding

    @cached_property
    def sample(self) -> str:
        """The text of the first bytes, which may end in mid-line."""
        return self.head.decode(self.encoding, errors="replace")

    def lines(self, limit: int = limits.FILE_BYTES) -> Iterator[str]:
        """Each line with its end, which is always a line feed; the last may have none."""
        with self._text() as text, progress(self.path.name, self.size) as report:
            read = due = 0
            while line := text.readline(limits.LINE_BYTES):
                if len(line) == limits.LINE_BYTES:
                    raise InputError(
                        f"{self.path} has a line of over {limits.LINE_BYTES >> 20} MiB, which is the limit. "
                        "Write one record a line."
                    )
                read += len(line)
                if read > due:
                    limits.check_bytes(self.path, read, limit)
                    report(read)
                    due = read + 2**20
                yield line.replace("\0", "")  # a crash can leave zeros

    def document(self) -> str:
        limits.check_bytes(self.path, self.size, limits.DOCUMENT_BYTES)
        with self._text() as text:
            content = text.read(limits.DOCUMENT_BYTES + 1 if self.gzipped else -1)
        limits.check_bytes(self.path, len(content), limits.DOCUMENT_BYTES)
        return content

    def _text(self) -> io.TextIOWrapper:
        file = cast(IO[bytes], gzip.GzipFile(self.path) if self.gzipped else self.path.open("rb"))
        return io.TextIOWrapper(file, self.encoding, errors="backslashreplace")
