"""Execution provider selection, with a simulated CUDA provider below onnxruntime's Python layer."""

from types import SimpleNamespace

import onnx
import pytest

from desktop.engine import Classifier, ModelError
from desktop.engine.inference.runtime import CPU_PROVIDER, CUDA_PROVIDER, onnxruntime
from tests.helpers.external_models import UNIFORM_IMAGE, write_model
from tests.helpers.samples import make_image

DYNAMIC_INT8_GRAPH = """(float[1, 3, 8, 8] x) => (float[1, 3] y) <int64[2] axes = {2, 3}> {
    quantized, scale, zero_point = DynamicQuantizeLinear(x)
    values = DequantizeLinear(quantized, scale, zero_point)
    y = ReduceMean<keepdims = 0>(values, axes) }"""


@pytest.fixture
def cuda(monkeypatch):
    """Set `failing_stage` to `create` or `run` to make the provider fail there."""
    state = SimpleNamespace(failing_stage=None)
    create_native_session = onnxruntime.InferenceSession._create_inference_session

    def raise_provider_error(*_):
        raise onnxruntime.capi._pybind_state.EPFail("CUDA failure 2: out of memory")

    def create_session(session, providers, *arguments):
        if CUDA_PROVIDER in providers and state.failing_stage == "create":
            raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected")
        create_native_session(session, [CPU_PROVIDER], *arguments)
        session._providers = providers
        if CUDA_PROVIDER in providers and state.failing_stage == "run":
            session._sess = SimpleNamespace(run=raise_provider_error, native=session._sess)

    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", create_session)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [CUDA_PROVIDER, CPU_PROVIDER]
    )
    return state


@pytest.mark.parametrize(
    ("failing_stage", "expected"), [(None, "CUDA"), ("create", "CPU"), ("run", "CPU")]
)
def test_provider_in_use_is_reported_and_errors_are_not_printed(
    cuda, color_model, capfd, failing_stage, expected
):
    cuda.failing_stage = failing_stage
    classifier = Classifier.open(color_model)
    assert classifier.classify(make_image("red")).label == "red"
    assert (classifier.provider, capfd.readouterr().out) == (expected, "")


def test_dynamic_int8_graph_runs_on_the_cpu(cuda, tmp_path):
    path = write_model(tmp_path, DYNAMIC_INT8_GRAPH, labels="red\ngreen\nblue")
    classifier = Classifier.open(path, normalisation="raw")
    assert (classifier.classify(UNIFORM_IMAGE).label, classifier.provider) == ("red", "CPU")


@pytest.mark.parametrize(
    ("ir_version", "opset", "expected"), [(99, 20, "IR version 99"), (10, 99, "opset 99")]
)
def test_newer_onnx_version_is_named_in_the_error(
    color_model, tmp_path, ir_version, opset, expected
):
    model = onnx.load(color_model)
    model.ir_version, model.opset_import[0].version = ir_version, opset
    onnx.save(model, tmp_path / "newer.onnx")
    with pytest.raises(ModelError, match=f"{expected}, which is newer .* Upgrade onnxruntime"):
        Classifier.open(tmp_path / "newer.onnx")
