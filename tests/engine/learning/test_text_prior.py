import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroup
from desktop.engine.learning.kernel_ridge import fit_kernel_ridge
from desktop.engine.learning.text_prior import TextPrior
from desktop.engine.learning.vectors import l2_normalize

SPEC = EncoderSpec("axes", 16, (FeatureGroup(6),), slice(0, 6))
CAN, FOIL, JAR, PEEL, SOCK, OTHER = AXES = np.eye(6, dtype=np.float32)
PRIOR = TextPrior(AXES[:3], np.array([0, 0, 1]), AXES[3:5], np.zeros(2, np.float32))


def test_any_prompt_selects_its_class():
    probabilities = PRIOR.compute_probabilities(3 * AXES[:3])
    assert probabilities.argmax(axis=1).tolist() == [0, 0, 1]


def test_class_gains_nothing_from_having_more_prompts():
    assert PRIOR.compute_probabilities(OTHER[None])[0] == pytest.approx([0.5, 0.5])


def test_margin_is_negative_only_for_outside_things():
    assert PRIOR.compute_margins(AXES).tolist() == [1, 1, 1, -1, -1, 0]


def test_outside_prompt_that_describes_a_class_is_dropped():
    prior = PRIOR.drop_contradicted_prompts(np.array([CAN, PEEL, PEEL]), np.array([0, 1, 1]))
    assert prior.outside_prompts.tolist() == [SOCK.tolist()]


def test_one_mislabeled_example_drops_no_prompt():
    features = np.array([CAN] * 19 + [SOCK])
    assert len(PRIOR.drop_contradicted_prompts(features, np.zeros(20, int)).outside_prompts) == 2


@given(st.integers(0, 10**6))
def test_remaining_outside_prompts_contradict_no_class(seed):
    features = np.random.default_rng(seed).standard_normal((30, 6), np.float32)
    class_indices = np.arange(30) % 2
    margins = PRIOR.drop_contradicted_prompts(features, class_indices).compute_margins(features)
    assert all(np.mean(margins[class_indices == index] < 0) <= 0.1 for index in (0, 1))


def test_examples_correct_the_prior_and_leave_it_alone_elsewhere():
    noise = 0.05 * np.random.default_rng(0).standard_normal((20, 6), np.float32)
    features = l2_normalize(np.repeat([CAN, CAN + 0.9 * OTHER], 10, axis=0) + noise)
    class_indices = np.repeat([0, 1], 10)
    fit = fit_kernel_ridge(SPEC, features, class_indices, np.arange(20), prior=PRIOR)
    assert not PRIOR.compute_probabilities(features).argmax(axis=1).any()
    assert fit.held_out_logits.argmax(axis=1).tolist() == class_indices.tolist()
    assert fit.head.compute_logits(np.array([FOIL, JAR])).argmax(axis=1).tolist() == [0, 1]
