"""What `uarcs fit` learned about one model, and the arithmetic that applies it."""
