import numpy as np
import onnx
import pytest
import torch

from trainer.export.graphs import ExportError, export_float_graph, generate_probe_images
from trainer.export.quantization import MAX_QUANTIZED_WEIGHT, quantize_graph
from trainer.models.backbones import InputNormalization


def test_graph_that_differs_from_torch_is_rejected():
    class ExportDependentModule(torch.nn.Module):
        def forward(self, image):
            return image.float().mean((1, 2)) + torch.onnx.is_in_onnx_export()

    with pytest.raises(ExportError, match="differs from torch"):
        export_float_graph(ExportDependentModule(), 16, "features")


@pytest.mark.parametrize("kernel_size", [1, 3])
def test_quantization_preserves_filter_sums(kernel_size):
    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(3, 16, kernel_size)
    network = torch.nn.Sequential(InputNormalization((0.5,) * 3, (0.25,) * 3), convolution)
    graph = quantize_graph(export_float_graph(network, 8, "maps"), (), generate_probe_images(8))
    arrays = map(onnx.numpy_helper.to_array, onnx.load_from_string(graph).graph.initializer)
    (int8_weights,) = (array for array in arrays if array.dtype == np.int8 and array.ndim == 4)
    float_weights = convolution.weight.detach().numpy()
    scales = np.abs(float_weights).max((1, 2, 3), keepdims=True) / MAX_QUANTIZED_WEIGHT
    errors = int8_weights - float_weights / scales
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3) if kernel_size > 1 else 1)).max() < 0.501
