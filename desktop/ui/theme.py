"""The light and dark themes, the font, and the color of each class label."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from desktop.ui.label_slots import get_label_slots
from desktop.ui.settings import ThemeName

ICON_DIRECTORY = Path(__file__).with_name("icons")
STYLE_SHEET_PATH = Path(__file__).with_name("theme.qss")
DEFAULT_FONT_SIZE_PX = 13
DISPLAY_GAMMA = 2.2
"""Approximates the sRGB transfer function."""
BLACK_TEXT_MIN_LUMINANCE = 0.18
"""The background luminance at which black and white text have equal WCAG contrast ratios."""

# The Okabe-Ito colorblind-safe palette, then two of Paul Tol's colors. The palette repeats after
# nine labels, so a color is never shown without the label's text.
LABEL_COLORS = (
    "#E69F00",
    "#56B4E9",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#0072B2",
    "#E3D52C",
    "#5A48B8",
    "#9C2F65",
)
NO_LABEL_COLOR = "#6B7280"


@dataclass(frozen=True)
class ThemeColors:
    """Colors as "#RRGGBB". Each field is a `$variable` in theme.qss."""

    window: str
    surface: str
    sunken: str
    border: str
    text: str
    muted: str
    accent: str
    accent_hover: str
    accent_soft: str
    on_accent: str
    good: str
    warning: str
    danger: str


LIGHT_COLORS = ThemeColors(
    window="#F6F7F9",
    surface="#FFFFFF",
    sunken="#EBEDF1",
    border="#DCDFE5",
    text="#181B21",
    muted="#606876",
    accent="#2D5BE3",
    accent_hover="#2249BD",
    accent_soft="#E6ECFD",
    on_accent="#FFFFFF",
    good="#0A7A56",
    warning="#935A00",
    danger="#BE2F25",
)
DARK_COLORS = ThemeColors(
    window="#131519",
    surface="#1B1E24",
    sunken="#272B33",
    border="#31363F",
    text="#E9EBEF",
    muted="#9AA2B1",
    accent="#7B9CFF",
    accent_hover="#9AB3FF",
    accent_soft="#232E4F",
    on_accent="#0E1220",
    good="#4CCB9F",
    warning="#EDB454",
    danger="#FF8A80",
)


def get_theme_colors() -> ThemeColors:
    """Return the active theme's colors. Call it at paint time, because the theme can change."""
    window_color = QGuiApplication.palette().window().color().name().upper()
    return DARK_COLORS if window_color == DARK_COLORS.window else LIGHT_COLORS


def apply_theme(theme: ThemeName) -> None:
    """Set the palette and style sheet of the whole application."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    style_hints = application.styleHints()
    schemes = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
    style_hints.setColorScheme(schemes.get(theme, Qt.ColorScheme.Unknown))  # For the title bar.
    is_dark = schemes.get(theme, style_hints.colorScheme()) == Qt.ColorScheme.Dark
    colors = DARK_COLORS if is_dark else LIGHT_COLORS
    if not application.styleSheet():
        application.setStyle("Fusion")
        application.setFont(create_font())
    application.setPalette(_create_palette(colors))
    template = Template(STYLE_SHEET_PATH.read_text(encoding="utf-8"))
    application.setStyleSheet(template.substitute(asdict(colors), icons=ICON_DIRECTORY.as_posix()))


def _create_palette(colors: ThemeColors) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(colors.surface), QColor(colors.window))
    for color, color_roles in (
        (colors.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (colors.surface, (role.Base, role.ToolTipBase)),
        (colors.sunken, (role.AlternateBase,)),
        (colors.muted, (role.PlaceholderText,)),
        (colors.accent, (role.Highlight, role.Accent, role.Link)),
        (colors.on_accent, (role.HighlightedText,)),
    ):
        for color_role in color_roles:
            palette.setColor(color_role, QColor(color))
    return palette


def create_font(size_px: int = DEFAULT_FONT_SIZE_PX, *, bold: bool = False) -> QFont:
    """Return Inter if it is installed, otherwise the system font."""
    font = QFont()
    font.setFamilies(list(dict.fromkeys(["Inter", *font.families()])))
    font.setPixelSize(size_px)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def get_label_color(label: str | None, labels: Sequence[str]) -> QColor:
    """Return the color of the slot of `label`, or gray if it is not among `labels`."""
    if label is None or label not in labels:
        return QColor(NO_LABEL_COLOR)
    return QColor(LABEL_COLORS[get_label_slots(labels)[label] % len(LABEL_COLORS)])


def compute_luminance(color: QColor) -> float:
    """Return the relative luminance in [0, 1], with the Rec. 709 coefficients."""
    red, green, blue = (
        channel**DISPLAY_GAMMA for channel in (color.redF(), color.greenF(), color.blueF())
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def get_contrasting_text_color(background: QColor) -> QColor:
    """Return black or white, whichever has the higher contrast ratio on `background`."""
    is_light = compute_luminance(background) > BLACK_TEXT_MIN_LUMINANCE
    return QColor("#000000" if is_light else "#FFFFFF")
