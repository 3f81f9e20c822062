"""Data sets, grading and statistics: the code that may see answer keys."""
