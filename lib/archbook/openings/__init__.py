"""What the book's front page and each study's opening page call. Each function returns something to show."""

from archbook.openings._front_page import claims, verdict_key
from archbook.openings._mechanisms import arithmetic, explorable
from archbook.openings._side_by_side import side_by_side

__all__ = ["arithmetic", "claims", "explorable", "side_by_side", "verdict_key"]
