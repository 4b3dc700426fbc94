"""Loss in parameters and tokens."""
