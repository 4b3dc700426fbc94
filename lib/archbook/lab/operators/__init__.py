"""The sequence operators. Each fast path has a slow, obvious twin in `reference`."""
