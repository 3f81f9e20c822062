class UarcsError(Exception):
    """A failure the caller can fix. The message is one line and names the fix."""


class BudgetSpent(Exception):
    """Ends a strategy that asks for more than is left. The search then returns the best answer so far."""


class PromptTooLong(UarcsError):
    pass


class UpstreamError(UarcsError):
    """The model's server cannot be used, through no fault of the question."""

    status: int | None = None


class CallFailed(UpstreamError):
    """One call failed. The search goes on without it, unless every call fails."""

    def __init__(self, message: str, retry: bool = True, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after
