"""The OpenAI-compatible server: a thin front over the public API."""
