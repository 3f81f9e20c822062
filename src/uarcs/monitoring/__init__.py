"""Metrics and audits of live traffic."""
