"""What the book's front page and each study's opening page call. Each function returns something to show."""

from archbook.openings._front_page import claims, every_claim, in_brief, verdict_key
from archbook.openings._side_by_side import side_by_side
from archbook.openings.examples import arithmetic, explorable

__all__ = ["arithmetic", "claims", "every_claim", "explorable", "in_brief", "side_by_side", "verdict_key"]
