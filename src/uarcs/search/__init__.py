"""One question's search: what a strategy may do, and the budget that it spends."""
