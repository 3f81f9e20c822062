"""Batched decoding over a shared KV tree. Knows nothing of strategies."""
