"""A file's first bytes, and its text."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.log import reading

SAMPLE_BYTES, HEAD_BYTES = 2**18, 2**21


def as_utf8(content: bytes) -> bytes:
    """Unicode if all of it is valid so, and else what Excel calls CSV. Nothing is guessed from the words."""
    encoding = json.detect_encoding(content)
    if encoding == "utf-8" and content.isascii():
        return content or b"\n"
    from bs4 import UnicodeDammit  # late, as it takes a tenth of a second to load

    text = UnicodeDammit(content, user_encodings=[encoding, "cp1252", "latin-1"])
    return text.markup if text.original_encoding == "utf-8" else str(text.unicode_markup).encode()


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
            head = (gzip.GzipFile(fileobj=file) if gzipped else file).read(HEAD_BYTES)
        return cls(path, size, gzipped, head)

    @property
    def fits_sample(self) -> bool:
        return len(self.head) < SAMPLE_BYTES

    @cached_property
    def starts_as_utf8(self) -> bool:
        try:
            codecs.getincrementaldecoder("utf-8")().decode(self.head, final=self._fits_head)
        except UnicodeDecodeError:
            return False
        return b"\0" not in self.head

    @cached_property
    def utf8(self) -> bytes:
        """All the text, without the zeros that a crash can leave."""
        return as_utf8(self.head if self._fits_head else self._content()).replace(b"\0", b"")

    @cached_property
    def start(self) -> bytes:
        """As the start of `utf8`, but as a rule without reading on."""
        return self.head.removeprefix(codecs.BOM_UTF8) if self.starts_as_utf8 else self.utf8[:HEAD_BYTES]

    @cached_property
    def sample(self) -> str:
        """The start of the text, which may end in mid-line."""
        return self.start[:SAMPLE_BYTES].decode(errors="ignore")

    def stream(self) -> pa.NativeFile | None:
        """The text, if its last line has an end. Past the head, it may prove not to be UTF-8."""
        if self.gzipped or not self.starts_as_utf8:
            return pa.BufferReader(self.utf8) if self.utf8.endswith(b"\n") else None
        with self.path.open("rb") as file:
            file.seek(-1, io.SEEK_END)
            return pa.OSFile(str(self.path)) if file.read() == b"\n" else None

    def lines(self) -> Iterator[str]:
        """Each line with its end, which is always a line feed; the last may have none."""
        text = io.TextIOWrapper(io.BytesIO(self.utf8), "utf-8")
        with reading(self.path.name, len(self.utf8)) as progress:
            while line := text.readline(limits.LINE_BYTES):
                if len(line) == limits.LINE_BYTES:
                    raise InputError(
                        f"{self.path} has a line of over {limits.LINE_BYTES >> 20} MiB, which is the limit. "
                        "Write one record a line."
                    )
                progress.advance(len(line))
                yield line

    def document(self) -> str:
        if self.starts_as_utf8:
            self._check_size(limits.DOCUMENT_BYTES)
        limits.check_bytes(self.path, len(self.utf8), limits.DOCUMENT_BYTES)
        return self.utf8.decode()

    @property
    def _fits_head(self) -> bool:
        return len(self.head) < HEAD_BYTES

    def _check_size(self, limit: int) -> None:
        limits.check_bytes(self.path, self.size, limit)
        if self.gzipped:
            with gzip.open(self.path) as file:
                limits.check_bytes(self.path, file.seek(limit + 1), limit)

    def _content(self) -> bytes:
        self._check_size(limits.FILE_BYTES)
        with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
            return file.read()
