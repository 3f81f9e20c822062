import hashlib
import json

import pytest
import safetensors.numpy
from reasoner import Reasoner, mixed

from uarcs import Solver, UarcsError


def test_a_profile_without_step_models_opens_and_scores_whole_solutions(profile, tmp_path):
    arrays = safetensors.numpy.load_file(profile / "weights.safetensors")
    stored = safetensors.numpy.save(
        {name: arrays[name] for name in ("solution_heads", "topic_centre", "topics")}
    )
    manifest = json.loads((profile / "profile.json").read_text())
    del manifest["policy"], manifest["decision"]["doomed_below"]
    manifest["weights_sha256"] = hashlib.sha256(stored).hexdigest()
    (tmp_path / "profile.json").write_text(json.dumps(manifest))
    (tmp_path / "weights.safetensors").write_bytes(stored)

    solver, question = Solver(Reasoner(), profile=tmp_path), mixed(3000, 1)[0].question
    assert solver.solve(question).confidence
    assert solver.solve(question, strategy="uarcs").answer
    for options in ({"strategy": "beam"}, {"strategy": "uarcs", "mean_budget": 99}):
        with pytest.raises(UarcsError, match="step"):
            solver.solve(question, **options)
