"""Reads, runs and judges the programs of the corpus, with the standard library alone."""
