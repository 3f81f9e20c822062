"""Samples that are drawn once and replayed many times."""
