"""Linear attention: scores along learning curves."""
