"""`Solver`: a backend and a strategy put together."""
