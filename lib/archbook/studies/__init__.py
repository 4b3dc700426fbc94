"""One module a study: a dataset in, measurements and their sentences out. No study imports another."""
