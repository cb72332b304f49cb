"""The peers' jobs for `benchmarks.compare`, with their default settings.

This module runs in the peers' own environment, so it imports nothing from `desktop`.
"""

import os
import time
from itertools import batched, islice
from pathlib import Path
from typing import Any

from PIL import Image

from benchmarks import timing

YOLO_FILE_NAME = "yolo26n-cls.onnx"
YOLO_DETECTOR_FILE_NAME = "yolo26n.onnx"
TRACK_OPTIONS = {"tracker": "bytetrack.yaml", "verbose": False}
ROUND_FRAME_COUNT = 100
"""The detector takes the same time for every frame, so a part of the video is enough."""
SIGLIP_REPOSITORY = "google/siglip-base-patch16-224"
SIGLIP_BATCH_SIZE = 8
INPUT_SIZE_PX = 224
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MAX_EPOCHS = 25
"""This and the other hyperparameters are those of the torchvision transfer-learning tutorial."""


def export_yolo() -> str:
    """Export with random weights, which run as fast as trained ones. Returns the version."""
    import ultralytics

    model: Any = ultralytics.YOLO("yolo26n-cls.yaml")
    model.export(format="onnx", imgsz=INPUT_SIZE_PX, opset=20, simplify=False)
    return str(ultralytics.__version__)


def measure_directory(image_directory: str) -> timing.Metrics:
    model = _load_yolo()
    model(next(Path(image_directory).iterdir()), verbose=False)
    return timing.measure_throughput(
        lambda: sum(1 for _ in model(image_directory, stream=True, verbose=False))
    )


def export_yolo_detector() -> None:
    """With random weights it finds nothing, so ByteTrack has less work than with trained ones."""
    from ultralytics import YOLO

    model: Any = YOLO("yolo26n.yaml")
    model.export(format="onnx", opset=20, simplify=False)


def measure_belt(video_path: str) -> timing.Metrics:
    model = _load_yolo_detector()
    results = model.track(video_path, stream=True, **TRACK_OPTIONS)
    next(results)
    return timing.measure_throughput(lambda: sum(1 for _ in islice(results, ROUND_FRAME_COUNT)))


def measure_live(video_path: str, duration_s: str) -> timing.Metrics:
    model = _load_yolo_detector()
    return timing.measure_live_processing(
        lambda bgr_frame, _: model.track(bgr_frame, persist=True, **TRACK_OPTIONS),
        video_path,
        float(duration_s),
    )


def classify_image(image_path: str) -> int:
    """Prints nothing before the result, since the first output line ends the timing."""
    os.environ["YOLO_VERBOSE"] = "false"
    return int(_load_yolo()(image_path, verbose=False)[0].probs.top1)


def measure_siglip_directory(image_directory: str) -> timing.Metrics:
    """Measure SigLIP's image encoder through transformers, in float32, on all cores."""
    import torch
    import transformers

    model: Any = transformers.SiglipVisionModel.from_pretrained(SIGLIP_REPOSITORY)
    processor: Any = transformers.AutoImageProcessor.from_pretrained(SIGLIP_REPOSITORY)

    @torch.inference_mode()
    def encode_paths(paths: tuple[Path, ...]) -> int:
        images = [Image.open(path).convert("RGB") for path in paths]
        return len(model(**processor(images, return_tensors="pt")).pooler_output)

    batches = list(batched(Path(image_directory).iterdir(), SIGLIP_BATCH_SIZE, strict=False))
    encode_paths(batches[0])
    return timing.measure_throughput(lambda: sum(map(encode_paths, batches)))


def train_resnet(data_directory: str, stop_accuracy: str, timeout_s: str) -> timing.Metrics:
    """Fine-tune ResNet-18 until its validation accuracy reaches `stop_accuracy`."""
    deadline_s = time.perf_counter() + float(timeout_s)
    import timm
    import torch
    from torch.utils.data import DataLoader
    from torchvision import transforms
    from torchvision.datasets import ImageFolder

    def create_loader(split: str, *steps: object) -> DataLoader[Any]:
        normalize = transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)
        transform = transforms.Compose([*steps, transforms.ToTensor(), normalize])
        dataset = ImageFolder(Path(data_directory, split), transform)
        return DataLoader(dataset, batch_size=4, shuffle=True, num_workers=4)

    torch.manual_seed(0)
    train_loader = create_loader(
        "train", transforms.RandomResizedCrop(INPUT_SIZE_PX), transforms.RandomHorizontalFlip()
    )
    val_loader = create_loader("val", transforms.Resize(256), transforms.CenterCrop(INPUT_SIZE_PX))
    class_count = len(ImageFolder(Path(data_directory, "train")).classes)
    # torchvision's own IMAGENET1K_V1 weights, from the hub that the trainer uses.
    model = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=class_count)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=7, gamma=0.1)
    best_accuracy, epoch_count = 0.0, 0
    while best_accuracy < float(stop_accuracy) and epoch_count < MAX_EPOCHS:
        model.train()
        for images, labels in train_loader:
            if time.perf_counter() > deadline_s:
                return {"accuracy": best_accuracy, "epoch_count": epoch_count}
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        scheduler.step()
        model.eval()
        with torch.no_grad():
            is_correct = torch.cat(
                [model(images).argmax(1) == labels for images, labels in val_loader]
            )
        best_accuracy = max(best_accuracy, float(is_correct.float().mean()))
        epoch_count += 1
    return {"accuracy": best_accuracy, "epoch_count": epoch_count}


def _load_yolo() -> Any:
    from ultralytics import YOLO

    return YOLO(YOLO_FILE_NAME, task="classify")


def _load_yolo_detector() -> Any:
    from ultralytics import YOLO

    return YOLO(YOLO_DETECTOR_FILE_NAME, task="detect")


if __name__ == "__main__":
    timing.run_requested_job(
        [
            export_yolo,
            measure_directory,
            export_yolo_detector,
            measure_belt,
            measure_live,
            classify_image,
            measure_siglip_directory,
            train_resnet,
        ]
    )
