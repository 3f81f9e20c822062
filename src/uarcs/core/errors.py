class UarcsError(Exception):
    """A failure the caller can fix. The message is one line and names the fix."""
