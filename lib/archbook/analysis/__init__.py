"""From runs to measurements: what every study shares, and the audit of each comparison."""
