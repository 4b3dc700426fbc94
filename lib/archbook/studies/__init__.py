"""A folder a study: its `recipe`, its `figures` and its `opening`. No study imports another."""
