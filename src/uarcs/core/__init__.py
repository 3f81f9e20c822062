"""Nodes, the step segmenter, the ledger, the context and results. No torch."""
