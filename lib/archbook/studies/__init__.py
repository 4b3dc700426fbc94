"""A folder a study: its `recipe`, its steps and its `figures`. No study imports another.

What several use is in `along/` and the `shared` modules, and `registry` finds a study by its name.
"""
