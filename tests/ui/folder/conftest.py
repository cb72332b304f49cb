import numpy as np
import pytest
from PySide6.QtWidgets import QWidget

from desktop.engine.inference.classifier import Classifier
from desktop.engine.learning.text import encoder
from desktop.ui.dialogs import text_encoder
from desktop.ui.folder.page import FolderPage
from desktop.ui.jobs import close_jobs
from desktop.ui.widgets.messages import Toast
from tests.helpers.split_models import write_split_model
from tests.helpers.waiting import wait_until
from tests.helpers.window import wait_for_jobs


@pytest.fixture
def page(qtbot):
    """The page alone, so that nothing answers its requests for teaching."""
    toast_parent = QWidget()
    page = FolderPage(Toast(toast_parent))
    qtbot.addWidget(page, before_close_func=close_jobs)
    page.resize(780, 350)
    page.show()
    page.activateWindow()
    wait_until(page.isActiveWindow)
    yield page
    toast_parent.deleteLater()


@pytest.fixture
def use_model(page, tmp_path):
    """Gives the page a model from `write_split_model`, and waits until it has been applied."""

    def set_model(*arguments, name="model", waits=True, **options):
        path = write_split_model(tmp_path / f"{name}.onnx", *arguments, **options)
        page.set_classifier(Classifier.open(path))
        if waits:
            wait_for_jobs(page)

    return set_model


@pytest.fixture
def open_images(page, use_model, image_directory):
    def open_with_model(**options):
        use_model(**options)
        page.open_paths([image_directory])
        wait_for_jobs(page)
        return page.browser

    return open_with_model


@pytest.fixture
def color_text_encoder(monkeypatch):
    """Embeds three descriptions in the tiny models' feature space."""
    texts = [f"a photo of {color} things." for color in ("red", "green", "blue")]
    embeddings = dict(zip(texts, np.eye(3, dtype=np.float32), strict=True))
    monkeypatch.setattr(encoder, "embed_texts", lambda texts: [embeddings[text] for text in texts])
    monkeypatch.setattr(text_encoder, "is_text_encoder_available", lambda: True)
