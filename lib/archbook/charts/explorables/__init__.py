"""One figure to play with for each study. They show a mechanism, and rest on no dataset."""
