"""Prometheus metrics. No label holds anything that a client chose."""

from collections import deque
from statistics import fmean

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from uarcs.search.result import Result, Usage
from uarcs.search.trace import ABANDON

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300)
_SHARES = tuple(tenths / 10 for tenths in range(1, 11))
_RECENT_SCORES = 1000


class Metrics:
    def __init__(self, fitted_mean_score: float | None) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.in_flight = Gauge("uarcs_requests_in_flight", "Searches running.", registry=registry)
        self.errors = Counter(
            "uarcs_errors", "Requests with no answer, by status.", ["status"], registry=registry
        )
        self.wrong_picks = Gauge(
            "uarcs_wrong_pick_rate",
            "Over the last week's labelled requests that had a right candidate, the share answered wrong.",
            ["source"],
            registry=registry,
        )
        self._endings = Counter(
            "uarcs_endings", "Searches, by why they stopped.", ["ending"], registry=registry
        )
        self._tokens = Counter("uarcs_tokens", "Tokens spent.", ["kind"], registry=registry)
        self._cost = Counter("uarcs_cost", "Money spent.", registry=registry)
        self._seconds = Histogram("uarcs_seconds", "Time to an answer.", buckets=_SECONDS, registry=registry)
        self._confidence = Histogram(
            "uarcs_confidence", "Calibrated confidence.", buckets=_SHARES, registry=registry
        )
        self._diversity = Histogram(
            "uarcs_beam_diversity", "Of beam searches.", buckets=_SHARES, registry=registry
        )
        self._scores: deque[float] = deque(maxlen=_RECENT_SCORES)
        if fitted_mean_score is not None:
            drift = Gauge("uarcs_score_drift", "The recent mean score less the profile's.", registry=registry)
            drift.set_function(lambda: fmean(self._scores or [fitted_mean_score]) - fitted_mean_score)

    def bill(self, usage: Usage) -> None:
        """Every search is billed, even one that failed or whose client left."""
        self._cost.inc(usage.cost or 0)
        for kind in ("prompt", "generated", "verifier"):
            self._tokens.labels(kind).inc(getattr(usage, f"{kind}_tokens"))

    def observe(self, result: Result) -> None:
        self._endings.labels(result.ending).inc()
        self._seconds.observe(result.usage.seconds)
        if result.confidence is not None:
            self._confidence.observe(result.confidence)
        if "beam_diversity" in result.measures:
            self._diversity.observe(result.measures["beam_diversity"])
        # Leaving out what was abandoned would look like a drift upwards.
        abandoned = (step.score for step in result.trace.steps if step.action == ABANDON)
        scores = (*(each.score for each in result.candidates), *abandoned)
        self._scores.extend(score for score in scores if score is not None)
