"""Save tables and figures for a paper, as --table and --figures do, without overwriting anyone's work.

Each figure's file ends in a stamp: a digest of the file, and one of each arm's last row. By it, a later run
knows a figure that was retouched, or that was drawn from another experiment.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from archbook.common.errors import InputError
from archbook.common.writing import write_file
from archbook.data import Dataset
from archbook.report.report import Report
from archbook.report.text_table import SIGNATURE, file_stem

_WRITERS = {".md": Report.to_markdown, ".tex": Report.to_latex}
_STAMP = re.compile(rb"(?:<!--|%%) %s (\w{16})((?: \w{8})*)(?: -->)?\n" % re.escape(SIGNATURE.encode()))


def check_table_file(path: Path) -> None:
    """Refuse a file that archbook did not write, so that a slip such as --table paper.tex costs no paper."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"--table {path} should end in .md for Markdown, or .tex for LaTeX.")
    with _blaming("--table", path):
        content = path.read_bytes() if path.exists() else b""
    if content.strip() and SIGNATURE.encode() not in content.splitlines()[0]:
        raise InputError(
            f"--table {path} would overwrite a file that archbook did not write. Give another name."
        )


def write_exports(report: Report, table: Path | None, figures: Path | None) -> list[Path]:
    """Write the files, and return their paths. None is written until all are drawn and found safe."""
    files = {}
    if table:
        files[table] = _WRITERS[table.suffix.lower()](report).encode()
    if figures:
        with _blaming("--figures", figures):
            files |= _figure_files(report, figures)
    for path, content in files.items():
        with _blaming("--table" if path == table else "--figures", path):
            write_file(path.resolve(), content)  # through a link, and not over it
    return list(files)


def _figure_files(report: Report, folder: Path) -> dict[Path, bytes]:
    from archbook.report.html import paper
    from archbook.report.paper_figures import paper_figures

    if folder.exists() and not folder.is_dir():
        raise InputError(f"--figures {folder} is a file. Give a folder.")
    dataset, files = report._result.dataset, {}
    digests = _row_digests(dataset)
    arms = dataset.table["variant"] if "variant" in dataset.table else [0] * len(digests)
    last_rows = digests.groupby(arms, observed=True).last().tolist()
    for name, chart in paper_figures(report._study, report._result).items():
        svg, path = paper.as_svg(chart, name), folder / f"{file_stem(dataset)}-{name}"
        files[path.with_suffix(".pdf")] = _stamped(paper.as_pdf(svg), b"%% %s\n", b"startxref", last_rows)
        files[path.with_suffix(".svg")] = _stamped(svg.encode(), b"<!-- %s -->\n", b"</svg>", last_rows)
    known_rows = set(digests)
    for path in filter(Path.exists, files):
        _check_replaceable(path, known_rows, has_dataset_name=bool(dataset.name))
    return files


def _row_digests(dataset: Dataset) -> pd.Series:
    """A short digest of each row. An experiment that has grown still has what was each arm's last row."""
    table = dataset.table.drop(columns="seed", errors="ignore")  # it may only number the runs as they came
    return pd.util.hash_pandas_object(table, index=False).map(lambda digest: b"%08x" % (digest >> 32))


def _stamped(content: bytes, comment_format: bytes, ending: bytes, row_digests: list[bytes]) -> bytes:
    """The file with its stamp, as a comment before the last `ending`."""
    stamp = b" ".join([SIGNATURE.encode(), _digest(content), *row_digests])
    before, _, after = content.rpartition(ending)
    return before + comment_format % stamp + ending + after


def _check_replaceable(path: Path, known_rows: set[bytes], *, has_dataset_name: bool) -> None:
    content = path.read_bytes()
    stamp = _STAMP.search(content)
    if not stamp or stamp[1] != _digest(content.replace(stamp[0], b"")):
        raise InputError(
            f"--figures would overwrite {path}, which was edited or is not archbook's. "
            "Move it, or give another folder."
        )
    # A stamp with no rows leaves only the file's name, which says enough if it has a dataset's in it.
    stamped_rows = stamp[2].split()
    is_same_experiment = known_rows.issuperset(stamped_rows) if stamped_rows else has_dataset_name
    if not is_same_experiment:
        raise InputError(
            f"--figures would overwrite {path}, which was drawn from other runs. Give another folder; or a "
            "--title, which the files' names take, unless they have a dataset's; or delete the old figures."
        )


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:16].encode()


@contextmanager
def _blaming(flag: str, path: Path) -> Iterator[None]:
    """Turn an error of the file system into one that names the flag and its path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{flag} {path} cannot be written: {error.strerror}.") from None
