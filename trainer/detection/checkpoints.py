"""A detector's weights: those of a finished run, and the bundled ones that training starts from."""

from pathlib import Path

from trainer.detection.network import DetectorNetwork
from trainer.export.checkpoints import BUNDLED_DIRECTORY
from trainer.models.state_dicts import extract_trained_state, load_partial_state
from trainer.storage.documents import Document
from trainer.storage.tensor_files import read_tensor_file, write_tensor_file

CONVOLUTION_WEIGHT_RANK = 4


def save_checkpoint(network: DetectorNetwork, path: Path) -> None:
    """Convolution weights, which are nearly all of the file, are stored in float16."""
    tensors = {
        key: tensor.half() if tensor.dim() == CONVOLUTION_WEIGHT_RANK else tensor
        for key, tensor in extract_trained_state(network).items()
    }
    write_tensor_file(path, tensors, Document())


def load_bundled_network(task_name: str) -> DetectorNetwork:
    network = DetectorNetwork(pretrained=False)
    tensors, _ = read_tensor_file(BUNDLED_DIRECTORY / f"{task_name}.safetensors", Document)
    load_partial_state(network, tensors)
    return network
