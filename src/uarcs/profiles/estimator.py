"""Give a search a profile's confidence, and say why where the profile does not hold."""

from dataclasses import dataclass

from uarcs.profiles.confidence import probability
from uarcs.profiles.decision import Evidence, confidence_terms
from uarcs.profiles.profile import Profile
from uarcs.search.confidence import Confidence, Estimator
from uarcs.search.pool import Solution
from uarcs.search.verifier import SearchView


@dataclass(frozen=True)
class ConfidenceEstimator(Estimator):
    profile: Profile
    strategy: str

    def confidence(self, search: SearchView, best: Solution) -> Confidence:
        if reason := self.objection(search, best):
            return Confidence(None, reason)
        manifest, evidence = self.profile.manifest, Evidence.of(search)
        chosen = next(group for group in evidence.groups if best in group)
        terms = confidence_terms(evidence, chosen, manifest.decision)
        return Confidence(probability(manifest.confidence[self.strategy], terms))

    def objection(self, search: SearchView, best: Solution) -> str | None:
        manifest, source = self.profile.manifest, search.source
        # An older profile has no marks, so the model is also held to those that it was opened with.
        expected = manifest.scope.identity, source.backend.info.identity
        if any(each.contradicts(seen) for each in expected for seen in source.identities):
            return "the server now has other weights than the profile was fitted for"
        if self.reason:
            return self.reason
        if not manifest.confidence:
            return "the profile was fitted without an answer key"
        if self.strategy not in manifest.confidence:
            return f"the profile was not calibrated for {self.strategy}"
        if search.tree.sources[best.node.root] is not source:
            return "the answer comes from another model or prompt"
        if best.answer is None or any(each.score is None for group in search.pool.tally() for each in group):
            return "the answer does not come from finished and scored solutions"
        if not is_familiar(search, self.profile):
            return "the question is unlike those that the profile was fitted on"
        return None


def is_familiar(search: SearchView, profile: Profile) -> bool:
    """Whether the solutions scored so far are like those that the profile was fitted on."""
    seen = [score.familiarity for score in search.scores.values() if score.familiarity is not None]
    manifest = profile.manifest
    least = manifest.least_familiarity_by_kind.get(search.settings.kind, manifest.least_familiarity)
    return sum(seen) >= least * len(seen)
