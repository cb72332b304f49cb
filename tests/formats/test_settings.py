import json
import shutil
from pathlib import Path

from desktop.ui.settings import WindowSettings, edit_settings, get_settings_path, load_settings

SAMPLE_PATH = Path(__file__).parent / "v1" / "window.json"
SAMPLE_DOCUMENT = json.loads(SAMPLE_PATH.read_bytes())
SAMPLE_VALUES = {
    "geometry": SAMPLE_DOCUMENT["geometry"],
    "strictness": 0.7,
    "theme": "dark",
    "model": "/home/user/colors.onnx",
    "recent_model_files": ["/home/user/colors.onnx"],
    "recent_directories": ["/home/user/photos"],
    "sort_source_directory": "/home/user/photos",
    "sort_output_directory": "/home/user/sorted",
    "teach_project": "colors",
    "teach_directories": {"colors": "/home/user/colors"},
    "teach_modes": {"colors": "gestures"},
    "camera_mirrored": True,
    "camera_source": "0",
    "camera_regions": {"items": "0.25,0.2,0.5,0.7", "gestures": "0.32,0.18,0.36,0.64"},
    "dialog_directories": {"model": "/home/user", "video": "/home/user/videos"},
}


def test_version_1_sample_loads_every_value():
    get_settings_path().parent.mkdir(parents=True)
    shutil.copyfile(SAMPLE_PATH, get_settings_path())

    assert load_settings() == WindowSettings(**SAMPLE_VALUES)


def test_written_file_has_version_1_keys_and_values():
    with edit_settings() as settings:
        for name, value in SAMPLE_VALUES.items():
            setattr(settings, name, value)

    assert json.loads(get_settings_path().read_bytes()) == SAMPLE_DOCUMENT
