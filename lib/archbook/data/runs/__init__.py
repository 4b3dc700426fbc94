"""From the rows of a table to runs: which rows are one run, whether it failed, and what its score means.

To learn how a run comes to be called unfinished, read `unfinished.py`; for diverged, `diverged.py`.

`Assembly.runs`, in `assembly.py`, takes these steps in order:

1. Split the rows into *pieces*, one for each curve in each log (`pieces.py`).
2. Put each piece in order, without the rows that a restart undid (`ordering.py`).
3. Merge the pieces that are one run: resumed runs (`merging.py`) and copies (`duplicates.py`).
4. Read each run's settings (`settings.py`). Runs that still have the same labels become seeds
   (`replicates.py`), unless they differ in a setting, in which case the user is asked (`mixed_runs.py`).
5. Read what each log says of its planned length and of how it ended (`unfinished.py`).
6. Work out which way the score is better (`direction.py`), and read any "mean ± spread" (`summaries.py`).
7. Mark the runs whose own curves diverged (`diverged.py`).
8. Mark the runs that are unfinished (`unfinished.py`), but not those stopped early (`early_stopping.py`).
9. Mark the runs whose results are so far above the others' that they blew up (`diverged.py`).

A table of scores on problems has no curves, and takes `problems.py` in place of these steps.

`data/loading.py` and `data/tables.py` call the following before or after assembly:

- `grids.py` recognises grids of models, IsoFLOP sweeps and random searches.
- `units.py` and `scores.py` put the scores on one scale.
- `sources.py` asks whether several tables are really one experiment.

The rest are shared with `judge/` and the studies: `lengths.py` says when runs are equally long,
`outliers.py` finds losses that a fit cannot use, `coincidence.py` tells a copy from a coincidence, and
`setting_kinds.py` and `work.py` say what a column's name means.
"""
