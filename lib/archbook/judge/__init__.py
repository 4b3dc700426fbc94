"""From runs to verdicts: the path that every study takes. It yields codes and facts, and no sentence.

1. `reading.py` decides at which of the `places.py` two arms are compared, from their `lengths.py`. There it
   reduces each run to a score (`scores.py`).
2. A design (`seeds.py`, `sizes.py`, `suites.py`, `races.py` or `searches.py`) estimates a quantity from those
   scores, and returns it as a `Comparison` (`model.py`).
3. `verdicts.py` holds each claim against its comparison's interval, and `audit.py` runs the `checks/` that
   may withhold the verdict.
"""
