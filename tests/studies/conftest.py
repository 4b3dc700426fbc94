import pytest

import archbook


@pytest.fixture(scope="session")
def find():
    """The one finding of a report that has these fields."""

    def find(report, kind, **fields):
        (found,) = (
            finding
            for finding in report.findings
            if finding.kind == kind and all(getattr(finding, key) == value for key, value in fields.items())
        )
        return found

    return find


@pytest.fixture(scope="session")
def shipped(repo):
    return lambda name: archbook.open_page(repo / "data" / name)
