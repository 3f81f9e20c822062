class UarcsError(Exception):
    """A failure the caller can fix. The message is one line and names the fix."""


class BudgetSpent(Exception):
    """Ends a strategy that asks for more than is left. The search then returns the best answer so far."""
