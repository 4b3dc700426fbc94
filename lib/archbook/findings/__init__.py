"""Claims, their verdicts, and the wording of both."""
