"""A file's first bytes, and its text."""

import gzip
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bs4 import UnicodeDammit

from archbook.errors import InputError
from archbook.logs import limits
from archbook.logs.log import reading

SAMPLE_BYTES = 2**18


def decoded(content: bytes) -> UnicodeDammit:
    """Unicode if all of it is valid so, and else what Excel calls CSV. Nothing is guessed from the words."""
    return UnicodeDammit(
        content or b"\n", user_encodings=[json.detect_encoding(content), "cp1252", "latin-1"]
    )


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
    def utf8(self) -> bytes:
        """All the text, without the zeros that a crash can leave."""
        text = decoded(self.head if self.fits_sample else self._content())
        content = text.markup if text.original_encoding == "utf-8" else str(text.unicode_markup).encode()
        return content.replace(b"\0", b"")

    @cached_property
    def sample(self) -> str:
        """The start of the text, which may end in mid-line."""
        return self.utf8[:SAMPLE_BYTES].decode(errors="ignore")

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
        limits.check_bytes(self.path, len(self.utf8), limits.DOCUMENT_BYTES)
        return self.utf8.decode()

    def _content(self) -> bytes:
        if not self.gzipped:
            return self.path.read_bytes()
        with gzip.open(self.path) as file:
            limits.check_bytes(self.path, file.seek(limits.FILE_BYTES + 1), limits.FILE_BYTES)
            file.seek(0)
            return file.read()
