import numpy as np
import pytest
from skimage import data

from desktop.engine import Classifier
from desktop.engine.common.errors import ModelError
from desktop.engine.inference.catalog import find_model
from desktop.engine.learning.base_model import can_extend_model, load_base_model
from desktop.engine.learning.kinds import ENCODER_KINDS, get_model_kind


@pytest.mark.parametrize("name", ["garbage", "garbage-fast", "birds", "gestures", "pets"])
def test_tables_of_a_bundled_model_reproduce_its_outputs(name):
    classifier, base = Classifier.open(name), load_base_model(find_model(name))
    assert can_extend_model(classifier)
    for image in (data.coffee(), np.full((64, 64, 3), 200, np.uint8)):
        expected = classifier.run_inference(image)
        output = base.predict(base.encoder.extract_features(image))
        assert output.probabilities == pytest.approx(expected.probabilities, abs=1e-4)
        assert output.familiarity == pytest.approx(expected.familiarity, abs=1e-4)
        assert output.empty_score == pytest.approx(expected.empty_score, abs=1e-3)
    for kind, encoder_kind in ENCODER_KINDS.items():
        if encoder_kind.bundled_model_name == name:
            assert get_model_kind(base.info) == kind
            assert base.spec.input_size_px == encoder_kind.spec.input_size_px
            assert base.spec.feature_count == encoder_kind.spec.feature_count
            assert base.spec.embedding_slice == encoder_kind.spec.embedding_slice


def test_model_without_a_head_cannot_be_a_base(color_model):
    assert not can_extend_model(Classifier.open(color_model))
    with pytest.raises(ModelError, match=r"colors\.onnx cannot be a base"):
        load_base_model(color_model)
