"""A file that may be gzipped: its first bytes, and its text."""

import gzip
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bs4 import UnicodeDammit

from archbook.io import limits
from archbook.io.log import reading_progress

SAMPLE_CHARACTERS = 2**18
HEAD_BYTES = 2**21


def decode(content: bytes) -> str:
    """Turn bytes into text, without the zeros of a crash or the byte order marks of concatenated files."""
    if not content:  # the library would log a warning
        return ""
    encodings = [json.detect_encoding(content), "cp1252", "latin-1"]  # the first knows UTF-16 with no BOM
    text = str(UnicodeDammit(content, user_encodings=encodings).unicode_markup)
    return text.replace("\0", "").replace("\ufeff", "")


@dataclass(frozen=True)
class Source:
    """A file whose first `HEAD_BYTES` have been read. The rest is read only if `text` is asked for."""

    path: Path
    gzipped: bool
    head: bytes

    @classmethod
    def open(cls, path: Path) -> "Source":
        with path.open("rb") as file:
            gzipped = file.read(3) == b"\x1f\x8b\x08"
            file.seek(0)
            stream = gzip.GzipFile(fileobj=file) if gzipped else file
            return cls(path, gzipped, stream.read(HEAD_BYTES))

    @cached_property
    def head_text(self) -> str:
        """The text of the head. In a longer file it ends with a whole line, so no character is split."""
        if len(self.head) < HEAD_BYTES:
            return decode(self.head)
        return decode(self.head.rpartition(b"\n")[0] or self.head)

    @cached_property
    def sample(self) -> str:
        """Enough of the text to tell its format. It may end in mid-line."""
        return self.head_text[:SAMPLE_CHARACTERS]

    @cached_property
    def text(self) -> str:
        if len(self.head) < HEAD_BYTES:
            return self.head_text
        self._check_size(limits.FILE_BYTES)
        with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
            return decode(file.read())

    def document(self) -> str:
        """Return the text of a file that must be parsed whole, for which the limit on size is lower."""
        self._check_size(limits.DOCUMENT_BYTES)
        return self.text

    def lines(self) -> Iterator[str]:
        """Yield each line with its end, which is always a line feed. The last line may have none."""
        stream = io.TextIOWrapper(io.BytesIO(self.text.encode()), "utf-8")
        with reading_progress(self.path.name, len(self.text)) as progress:
            while line := stream.readline(limits.LINE_BYTES):
                if len(line) == limits.LINE_BYTES:
                    raise limits.long_line_error(self.path, "Write one record a line.")
                progress.advance(len(line))
                yield line

    def ends_with_a_line_feed(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(-1, io.SEEK_END)
            return file.read() == b"\n"

    def _check_size(self, limit: int) -> None:
        limits.check_bytes(self.path, self.path.stat().st_size, limit)
        if self.gzipped:
            with gzip.open(self.path) as file:
                limits.check_bytes(self.path, file.seek(limit + 1), limit)
