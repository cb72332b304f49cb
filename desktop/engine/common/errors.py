"""Exceptions whose message is shown to the user: it names the cause and the remedy."""

from collections.abc import Mapping
from pathlib import Path


class SortsightError(Exception):
    """Caught once, by the command or the window, and shown without a traceback."""


class UsageError(SortsightError):
    """An invalid argument or setting. Commands exit with status 2."""


class ImageError(SortsightError):
    """A file or array that is not a complete, decodable image."""

    def __init__(self, reason: str, path: Path | None = None) -> None:
        super().__init__(f"{path.name}: {reason}" if path else reason)
        self.reason = reason
        """The message without the file name."""


class ModelError(SortsightError):
    """A model that is missing, corrupt or not a classifier."""


class NormalizationRequiredError(ModelError, UsageError):
    """An external model does not specify its input normalization, and possibly its resize mode.

    Prompt the user, then call `Classifier.open(error.path, normalisation=..., resize=...)`, which
    stores the choices.
    """

    def __init__(
        self, path: Path, choices: Mapping[str, str], resize_choices: Mapping[str, str]
    ) -> None:
        self.path = path
        self.choices = choices
        """The description of each valid normalization name."""
        self.resize_choices = resize_choices
        """The description of each valid resize mode. Empty if the mode is known."""
        resize_clause = ", or how images are resized" if resize_choices else ""
        self.reason = f"{path.name} does not specify how pixel values are scaled{resize_clause}."
        options = {"--normalisation NAME": choices, "--resize MODE": resize_choices}
        options = {option: values for option, values in options.items() if values}
        lines = [self.reason, f"Set it once, with `sortsight models {path} {' '.join(options)}`."]
        for option, values in options.items():
            lines += [f"{option}:", *(f"  {name:10}{text}" for name, text in values.items())]
        super().__init__("\n".join(lines))


class DataError(SortsightError):
    """A data set that cannot be used for training or evaluation."""


class Cancelled(Exception):
    """Raised by a progress callback to abort the job that called it."""
