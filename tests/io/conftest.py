import json

import pytest

from archbook.io.log import as_note
from archbook.io.long_table import read_long


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, exactly as given, to a file under the test's folder."""

    def to_file(content, name="run.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file


@pytest.fixture(scope="session")
def points():
    """A log's points as (run, metric, step, value), where a blank step is None and NaN is "nan"."""

    def of(path, **options):
        return [
            (run, metric, step if step == step else None, value if value == value else "nan")
            for log in read_long(path, **options)
            for run, metric, step, value in log.points.itertuples(index=False)
        ]

    return of


@pytest.fixture(scope="session")
def curves(points):
    """The points of a single run, as {metric: [(step, value)]}."""

    def of(path, **options):
        by_metric = {}
        for _, metric, step, value in points(path, **options):
            by_metric.setdefault(metric, []).append((step, value))
        return by_metric

    return of


@pytest.fixture(scope="session")
def notes():
    return lambda path, **options: " ".join(
        as_note(note).text for log, _ in read_long(path, **options) for note in log.notes
    )


@pytest.fixture
def command(run):
    """Run archbook in this process, which is quick, and give its standard output. It must succeed."""

    def succeed(*arguments):
        outcome = run(*arguments)
        assert not outcome.status, outcome.err
        return outcome.out

    return succeed


@pytest.fixture
def gap(command):
    def of(path, *flags):
        out = command("compare", "linear-attention", path, "--baseline", "dense", "--json", *flags)
        (finding,) = (finding for finding in json.loads(out)["findings"] if finding["kind"] == "gap")
        return finding

    return of
