"""One module for each study: its presets, its runs, and the dataset that it writes."""
