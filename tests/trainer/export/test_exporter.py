import onnx
import torch

from tests.helpers.samples import make_image, save_image
from tests.helpers.training import CPU, create_color_run
from trainer.export import exporter
from trainer.training.loop import train_network


def test_layer_stays_in_float_if_int8_loses_accuracy(color_dataset, monkeypatch):
    def zero_first_layer_unless_float(graph, float_layer_indices, calibration_images):
        model = onnx.load_from_string(graph)
        if 0 not in float_layer_indices:
            weight_name = next(node for node in model.graph.node if node.op_type == "Conv").input[1]
            weight = next(
                tensor for tensor in model.graph.initializer if tensor.name == weight_name
            )
            weight.raw_data = bytes(len(weight.raw_data))
        return model.SerializeToString()

    run, task = create_color_run(color_dataset, epoch_count=8)
    network, _ = train_network(run, CPU)
    monkeypatch.setattr(exporter, "quantize_graph", zero_first_layer_unless_float)
    assert exporter.export_network(network, run, task).checkpoint.float_layer_indices == (0,)


def test_export_offsets_a_preference_for_the_large_class(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for split, counts in {"train": (5, 25), "val": (4, 4)}.items():
        for color, count in zip(("blue", "red"), counts, strict=True):
            for index in range(count):
                image = make_image(color, seed=count + index)
                save_image(image, tmp_path / "data" / split / color / f"{index}.png")
    run, task = create_color_run(tmp_path / "data", epoch_count=1, input_size_px=16)
    network, _ = train_network(run, CPU)
    with torch.no_grad():
        network.classifier.weight *= 0.1
        network.classifier.bias.copy_(torch.tensor([0.0, 1.0]))
    head = exporter.export_network(network, run, task).checkpoint.head
    # The temperature scales the weights and the bias alike.
    scale = abs(head.weights).sum() / abs(network.extract_head().weights).sum()
    assert abs(head.bias[1] - head.bias[0]) / scale < 0.9
