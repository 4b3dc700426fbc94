"""When runs count as equally long."""

SAME_LENGTH = 0.99
"""Two runs are equally long if the shorter reaches this share of the longer."""
NEARLY_AS_LONG = 0.9
"""A run that stops before this share of another's length is clearly shorter."""
MUCH_LONGER = 1.25
"""A run that is over so many times as long as another had a different budget."""
