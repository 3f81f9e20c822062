"""Score a step or a solution."""
