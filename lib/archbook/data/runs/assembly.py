"""Assembles a table's rows into runs. `Assembly.runs` calls each step that this package's docstring lists."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from archbook.common.notes import Message
from archbook.data import names
from archbook.data.cells import Numbers, Text
from archbook.data.model import Run, Runs
from archbook.data.rows import Rows, as_slice
from archbook.data.runs.direction import with_direction
from archbook.data.runs.diverged import mark_blow_ups, mark_diverged
from archbook.data.runs.early_stopping import Losses, mark_early_stops
from archbook.data.runs.merging import merge_into_runs
from archbook.data.runs.mixed_runs import refuse_mixed_plans
from archbook.data.runs.ordering import ordered_pieces
from archbook.data.runs.pieces import Piece, Points, last_rows, make_pieces
from archbook.data.runs.problems import settle_repeats
from archbook.data.runs.replicates import assign_budgets, assign_seeds
from archbook.data.runs.settings import read_settings, read_work
from archbook.data.runs.summaries import with_summaries
from archbook.data.runs.unfinished import mark_silent, mark_unfinished, with_plans
from archbook.data.sheet import REACHED
from archbook.data.slices import slice_column
from archbook.data.text import words

Labels = Mapping[str, str]


class Assembly(Points):
    """Turns the rows of one table into runs."""

    def runs(self, silent: Sequence[Labels] = ()) -> tuple[Rows, Runs]:
        """Return the rows that the study should see, and the runs, with those that failed marked.

        Args:
            silent: The labels of the runs that began but logged no score, and so have no row.
        """
        schema, decisions, cells = self.schema, self.decisions, self.rows.cells
        if schema.problems or schema.value not in cells or not schema.curve:
            runs = self._evaluated_models(silent) if schema.problems else self._one_run_a_row()
            metric = with_direction(self.metric, [], schema, decisions)
            return self.rows, Runs(runs, metric, axis=None, are_models=schema.problems)
        cells[schema.value] = Numbers(self.y, cells[schema.value].blank)

        # Which rows are one run?
        pieces = merge_into_runs(ordered_pieces(self), self)
        read_settings(pieces, self)
        assign_budgets(pieces, self)
        assign_seeds(pieces, self)
        refuse_mixed_plans(pieces, self)

        # What do the logs say of each run?
        runs = with_plans(self._as_runs(pieces), pieces, self)
        self.metric = metric = with_direction(self.metric, runs, schema, decisions)
        if schema.scored:
            runs = with_summaries(runs, self.rows.take(last_rows(pieces)), self.columns)

        # Which runs failed? A run keeps the first failure that it is given.
        runs = mark_diverged(runs, metric, decisions)
        runs = mark_early_stops(runs, self._held_out_losses(pieces, runs), decisions)
        runs = mark_unfinished(runs, metric, decisions)
        runs = mark_blow_ups(runs, metric, schema, decisions)
        silent_runs = [self._new_run(labels, labels.get("seed")) for labels in silent]
        all_runs = runs + mark_silent(silent_runs, runs, metric)
        return self._study_rows(pieces, runs), Runs(all_runs, metric, self.axis)

    def _new_run(self, labels: Labels, seed: str | None = None, budget: str = "", **fields: Any) -> Run:
        """Return a run with these labels. Every label but its variant, slice and seed goes into its size."""
        others = dict(labels)
        variant = others.pop("variant", "")
        slice_name = others.pop(slice_column(self.schema) or "", None)
        others.pop("seed", None)
        size = ", ".join(label for label in (*others.values(), budget) if label) or None
        fields = {"x": np.empty(0), "y": np.empty(0), **fields}
        return Run(variant, slice_name, size, seed, labels=others, **fields)

    def _as_runs(self, pieces: list[Piece]) -> list[Run]:
        """Return a run for each piece, with its points and settings."""
        numbers = {
            name: cells.values for name, cells in self.rows.cells.items() if isinstance(cells, Numbers)
        }
        if self.steps is not None:
            numbers.setdefault("step", self.steps)
        work = read_work(pieces, self)
        runs_in_log = Counter(log for log, *_ in {piece.run_key for piece in pieces})

        runs = []
        for piece, reached in zip(pieces, self.logged_numbers(REACHED, last_rows(pieces)), strict=True):
            rows = as_slice(piece.rows)
            is_alone_in_log = runs_in_log[piece.name] == 1
            run = self._new_run(
                piece.labels,
                piece.seed,
                piece.budget,
                x=self.x[rows],
                y=self.y[rows],
                points={name: values[rows] for name, values in numbers.items()},
                key={name: float(values[piece.rows[-1]]) for name, values in numbers.items()},
                settings={
                    name: value
                    for name, value in piece.settings.items()
                    if name in self.columns.spec.hold or not names.is_bookkeeping(name)
                },
                work=work[piece],
                source=piece.name if is_alone_in_log or piece.named else None,
                log=piece.name,
                named=piece.named,
                reached=float(reached) if is_alone_in_log and reached > 0 else None,
            )
            runs.append(run)
        return runs

    def _held_out_losses(self, pieces: list[Piece], runs: list[Run]) -> Iterator[Losses]:
        """Yield each metric that early stopping may have watched: the score, then other held-out metrics."""
        yield {run: self.metric.as_loss(run.y) for run in runs}
        for name in self.other_columns:
            higher_is_better = names.higher_is_better(name)
            if higher_is_better is not None and names.HELD_OUT & set(words(name)):
                values = self.logged_numbers(name)
                losses = -values if higher_is_better else values
                yield {run: losses[piece.rows] for piece, run in zip(pieces, runs, strict=True)}

    def _study_rows(self, pieces: list[Piece], runs: list[Run]) -> Rows:
        """Return the rows, run by run. A study with no column for steps gets only each run's last row."""
        if any(piece.seed for piece in pieces):  # merging logs and inferring seeds may have changed them
            codes = np.zeros(len(self.rows), np.min_scalar_type(-len(pieces)))
            for index, piece in enumerate(pieces):
                codes[as_slice(piece.rows)] = index
            self.rows.cells["seed"] = Text.of([piece.seed for piece in pieces], codes)
        if self.axis not in (None, self.schema.progress):
            ended = [piece for piece, run in zip(pieces, runs, strict=True) if run.failure != "unfinished"]
            return self.rows.take(last_rows(ended))
        groups = [piece.rows for piece in pieces]
        each_is_in_order = all((rows[1:] > rows[:-1]).all() for rows in groups)
        each_follows_the_last = all(before[-1] < after[0] for before, after in pairwise(groups))
        if each_is_in_order and each_follows_the_last and sum(map(len, groups)) == len(self.rows):
            return self.rows  # a long table is then not copied
        return self.rows.take(np.concatenate(groups))

    def _evaluated_models(self, silent: Sequence[Labels]) -> list[Run]:
        """Return a run, with settings but no points, for each model and benchmark in a table of problems."""
        settle_repeats(self)
        pieces = make_pieces(self, self.group_rows(*self.labels.values()))
        read_settings(pieces, self)
        runs = [self._new_run(piece.labels, settings=piece.settings) for piece in pieces]
        return runs + [self._new_run(labels) for labels in silent]

    def _one_run_a_row(self) -> list[Run]:
        """Return the runs of a table that has no curves."""
        if "variant" not in self.rows.cells:
            return []
        pieces = make_pieces(self, list(np.arange(len(self.rows))[:, None]))
        read_settings(pieces, self)
        runs = []
        for piece, work in read_work(pieces, self).items():
            y = piece.y if self.schema.measured in self.rows.cells else np.empty(0)
            run = self._new_run(
                piece.labels, piece.seed, x=np.zeros(len(y)), y=y, settings=piece.settings, work=work
            )
            if not np.isfinite(y).all():
                run = run.failed("diverged", Message("why.not_finite", metric=self.metric.name))
            runs.append(run)
        return runs
