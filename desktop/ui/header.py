"""The header bar: page tabs, the active model and the strictness slider."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QLayout, QSlider

from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.metadata import DEFAULT_STRICTNESS
from desktop.ui.widgets.controls import Button, Label
from desktop.ui.widgets.icons import IconWidget
from desktop.ui.widgets.layouts import create_frame, create_row
from desktop.ui.widgets.text import escape_mnemonics, escape_tooltip

PAGE_TITLES = ("Folder", "Camera", "Teach")
MAX_MODEL_NAME_WIDTH_PX = 110
"""The header must fit at the minimum window width."""
MIN_BRANDED_WIDTH_PX = 1000
"""A narrower header omits the product's name and logo."""
SLIDER_WIDTH_PX, NARROW_SLIDER_WIDTH_PX = 104, 72
SLIDER_MAXIMUM = 100
"""QSlider holds integers. This value represents a strictness of 1."""


class Header(QFrame):
    strictness_changed = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "bar")
        self.tab_group = QButtonGroup(self)
        for page_index, title in enumerate(PAGE_TITLES):
            tab_button = Button(title, role="tab", icon=title.lower())
            tab_button.setCheckable(True)
            self.tab_group.addButton(tab_button, page_index)
        self.model_button = Button("Choose a model", icon="model")
        self.strictness_slider = QSlider(Qt.Orientation.Horizontal)
        self.strictness_label = Label(role="small")
        self.menu_button = Button(role="quiet", icon="more", tooltip="Menu")
        logo = IconWidget("logo", 22, has_background=False)
        self._brand_frame = create_frame(create_row(logo, Label("Sortsight", "heading"), 8))
        layout = create_row(
            self._brand_frame,
            create_frame(create_row(*self.tab_group.buttons(), spacing=2, margin=3), "tabs"),
            None,
            self.model_button,
            self._create_strictness_row(),
            self.menu_button,
            spacing=12,
        )
        layout.setContentsMargins(16, 9, 10, 9)
        self.setLayout(layout)
        self._on_strictness_changed()

    @property
    def strictness(self) -> float:
        return self.strictness_slider.value() / SLIDER_MAXIMUM

    def set_strictness(self, strictness: float) -> None:
        """Move the slider to `strictness`, clamped to [0, 1]."""
        self.strictness_slider.setValue(round(SLIDER_MAXIMUM * min(max(strictness, 0), 1)))

    def show_model(self, classifier: Classifier | None, activity: str = "") -> None:
        """`activity`, such as "Opening…", is shown in place of the model's name."""
        text, tooltip = activity or "Choose a model", ""
        if classifier and not activity:
            name, provider = classifier.path.stem, classifier.provider
            elided_name = self.fontMetrics().elidedText(
                name, Qt.TextElideMode.ElideMiddle, MAX_MODEL_NAME_WIDTH_PX
            )
            text = f"{elided_name}  ·  {provider}"
            tooltip = f"{name} is running on {provider}. Click to choose another model."
        self.model_button.setText(escape_mnemonics(text))
        self.model_button.setToolTip(escape_tooltip(tooltip))

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_wide = self.width() >= MIN_BRANDED_WIDTH_PX
        self._brand_frame.setVisible(is_wide)
        self.strictness_slider.setFixedWidth(SLIDER_WIDTH_PX if is_wide else NARROW_SLIDER_WIDTH_PX)

    def _create_strictness_row(self) -> QLayout:
        slider = self.strictness_slider
        slider.setRange(0, SLIDER_MAXIMUM)
        slider.setSingleStep(5)
        slider.setAccessibleName("Strictness")
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        slider.valueChanged.connect(self._on_strictness_changed)
        self.strictness_label.setFixedWidth(28)
        title_label = Label("Strictness", "muted")
        tooltip = (
            "Further right, more answers become “unsure” and fewer are wrong. "
            f"The model is fitted for {DEFAULT_STRICTNESS:.2f}."
        )
        for widget in (title_label, slider):
            widget.setToolTip(escape_tooltip(tooltip))
        return create_row(title_label, slider, self.strictness_label)

    def _on_strictness_changed(self) -> None:
        self.strictness_label.setText(f"{self.strictness:.2f}")
        self.strictness_changed.emit(self.strictness)
