"""Recognizes the split in a directory or file name, such as `Training`, `seg_test` or `test1`."""

import re
from typing import Literal

Split = Literal["train", "val", "test"]

_SPLIT_WORD = re.compile(
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val|valid|validate|validation|eval|evaluation)"
    r"|(?P<test>test(?:ing)?))(?:set|data|dataset|images|imgs|labels)?"
)
_PREDICTION_WORD = re.compile(r"pred|predict(ions?)?|inference|unlabell?ed")
_WORD_BOUNDARY = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])")


def split_words(name: str) -> list[str]:
    """Return the case-folded words, without digits: `trainLabels_2` gives `train`, `labels`."""
    return [word.casefold() for word in _WORD_BOUNDARY.split(name) if word]


def parse_split(name: str) -> Split | None:
    """Return the split that one of the words in `name` denotes. `train_test` denotes none."""
    matches = [match for word in split_words(name) if (match := _SPLIT_WORD.fullmatch(word))]
    splits: tuple[Split, ...] = ("train", "val", "test")
    named_splits = [split for split in splits if any(match[split] for match in matches)]
    return named_splits[0] if len(named_splits) == 1 else None


def is_plain_split_name(name: str) -> bool:
    """Whether `name` has no prefix or suffix, by which it could be a class such as `toy_train`."""
    return bool(_SPLIT_WORD.fullmatch(re.sub(r"[ _-]", "", name.casefold())))


def is_prediction_name(name: str) -> bool:
    """Whether `name` denotes the unlabeled images of a competition, such as `seg_pred`."""
    return any(map(_PREDICTION_WORD.fullmatch, split_words(name)))
