"""The hidden-state ensemble over a recording. Its scores are recorded too, so a replay needs no model."""

from collections.abc import Sequence

from uarcs.backends.recorded import RecordedBackend
from uarcs.core.backend import CallRecord, Prompt, Request
from uarcs.core.identity import digest, prompt_parts
from uarcs.core.node import Node, Prefix
from uarcs.profiles.profile import Profile
from uarcs.search.verifier import SearchView
from uarcs.verifiers.ensemble import Ensemble, Opinion
from uarcs.verifiers.features import StateEncoder

_KEY_CHARS = 16


class RecordedEnsemble(Ensemble):
    def __init__(self, profile: Profile, question: str, backend: RecordedBackend) -> None:
        super().__init__(profile, question)
        self._encoder = self._states = StateEncoder()
        self._backend = backend
        self._memo = backend.scores_by(profile.identity)

    async def _opinions(self, context: SearchView, nodes: Sequence[Node]) -> list[Opinion]:
        prompts = {node: context.tree.sources[node.root].prompt for node in nodes}
        keys = {node: _key(prompt, node) for node, prompt in prompts.items()}
        if new := [node for node in nodes if keys[node] not in self._memo.known]:
            for node in new:
                await self._replay_states(prompts[node], context.settings.seed, node)
            fresh = zip(new, await super()._opinions(context, new), strict=True)
            self._memo.keep({keys[node]: [n for n in said if n is not None] for node, said in fresh})
        return [Opinion(*self._memo.known[keys[node]]) for node in nodes]

    async def _replay_states(self, prompt: Prompt, seed: int, node: Node) -> None:
        for step in node.steps:
            if step.states is None and step not in self._states.supplied:
                reply = CallRecord()
                await self._backend.generate(
                    Request(prompt, Prefix(step.parent), seed, step.path, len(step.step), states=True), reply
                )
                self._states.supplied[step] = reply.span.pooled_states()


def _key(prompt: Prompt, node: Node) -> str:
    steps = [step.step.ids for step in node.steps]
    return digest(*prompt_parts(prompt.messages, prompt.extras), steps, node.ending)[:_KEY_CHARS]
