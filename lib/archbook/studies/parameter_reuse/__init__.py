"""Parameter reuse: loss against stored and unrolled parameters."""
