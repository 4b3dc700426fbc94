"""What any study draws: curves, intervals and laws. No verdict rests on a band that a chart works out."""
