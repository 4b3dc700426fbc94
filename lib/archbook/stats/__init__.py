"""Estimators: arrays in, an Estimate out. They know nothing of tables, names or charts."""
