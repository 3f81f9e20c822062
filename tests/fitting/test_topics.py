import numpy as np

from uarcs.fitting.topics import fit_topics
from uarcs.profiles.confidence import familiarity


def test_a_question_that_shares_only_its_form_with_a_rarer_kind_is_unfamiliar():
    rng = np.random.default_rng(0)
    form, subject, other_subject = np.eye(32)[:3] * [[8], [4], [4]]
    common = [rng.normal(size=(2, 32)) for _ in range(200)]
    rare = [form + subject + rng.normal(size=(2, 32)) / 2 for _ in range(40)]
    topics = fit_topics(common + rare, ["math"] * 200 + ["choice"] * 40)
    lookalike = familiarity(form + other_subject, topics.centre, topics.directions)
    assert topics.least_familiarity < lookalike < topics.least_by_kind["choice"]
    assert familiarity(form + subject, topics.centre, topics.directions) > topics.least_by_kind["choice"]
    assert "math" not in topics.least_by_kind
