class UarcsError(Exception):
    """A failure the caller can fix. The message is one line and names the fix."""


class BudgetSpent(Exception):
    """Ends a strategy that asks for more than is left. The search then returns the best answer so far."""


class Fruitless(Exception):
    """Ends a strategy whose samples have all failed or been cut off, as more of them would."""


class NotRecorded(UarcsError):
    pass


class PromptTooLong(UarcsError):
    pass


class UpstreamError(UarcsError):
    """The model's server gave no usable reply. Unless a subclass says so, no question would fare better.

    The message may quote the server, so it is only for whoever set that server up. `public` is in our own
    words, and is safe for anyone. `status` is the server's HTTP status, if it gave one.
    """

    public = "The model's server cannot be used."

    def __init__(self, message: str, *, public: str | None = None, status: int | None = None) -> None:
        super().__init__(message)
        self.public = public or self.public
        self.status = status


class PromptTooLongUpstream(PromptTooLong, UpstreamError):
    public = "The prompt is too long for the model's context."


class CallFailed(UpstreamError):
    """One call failed. The search goes on without it, and raises it only if that leaves no answer."""

    public = "A call to the model's server failed."
    throttled = False
    """The server is busy, and nothing is wrong with the call."""

    def __init__(
        self,
        message: str,
        retry: bool = True,
        retry_after: float | None = None,
        *,
        public: str | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message, public=public, status=status)
        self.retry = retry
        self.retry_after = retry_after
