"""A program that follows the first release's manual. It prints what it read and found."""

import json
import sys

import pandas as pd

import archbook
from archbook.extend import (
    Column,
    Estimate,
    Measurement,
    Quantity,
    Result,
    Study,
    TableSchema,
)


def analyse(dataset):
    means = dataset.table.groupby("variant", observed=True)["speed"].mean()
    gap = means["b"] - means[dataset.spec.baseline]
    estimate = Estimate(gap, 4, "fixed", lambda level: (gap - 1, gap + 1), 2)
    quantity = Quantity("gap", "gap", "tokens/s", "timing", 0.0, ("at", "slices"), None, "Faster")
    measurement = Measurement(quantity, "b", None, estimate, dataset.label("b"), None, "Warm.", 0)
    return Result(dataset=dataset, measurements=[measurement], notes=["A note."])


columns = Column("variant", "label", True), Column("speed", "number", True, ("rate",))
study = Study("speed", {"main": TableSchema(columns)}, analyse, lambda result: {}, ("gap",))
timings = pd.DataFrame({"variant": list("aabb"), "rate": [10.5, 11.25, 20.5, 21.75]})
points = archbook.read_logs("runs.csv")
reports = [
    archbook.compare(study, timings, "a", claims=[{"above": 0}]),
    archbook.compare("linear-attention", "runs.csv", "dense", 5, final_window=0.5, unit="percent"),
    archbook.open_page("book/data/linear-attention/mine"),
]
try:
    archbook.compare("linear-attention", "runs.csv", "nobody")
except archbook.InputError as error:
    assert isinstance(error, archbook.ArchbookError)
assert all(isinstance(note, str) for report in reports for note in report.notes)
assert json.loads(reports[1].to_json())["format"] == 1 and "supported" in reports[1].to_text()
findings = [finding.to_dict() for report in reports for finding in report.findings]
json.dump({"points": points.to_dict("list"), "findings": findings}, sys.stdout)
