"""The schema of a training recipe, shared by task files, run.json and checkpoints.

`name=` is the stored key. defaults.toml documents every key.
"""

import copy
from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from desktop.engine.learning.kernel_ridge import MAX_LANDMARKS
from desktop.engine.learning.ood import DEFAULT_REJECTION, RejectionConfig
from desktop.engine.learning.samples import RIDGE_ALPHA

type PositiveInt = Annotated[int, Meta(ge=1, description="an integer of at least 1")]
type NonNegativeInt = Annotated[int, Meta(ge=0, description="an integer of at least 0")]
type PositiveFloat = Annotated[float, Meta(gt=0, description="a number above 0")]
type Flag = Annotated[bool | Literal[0, 1], Meta(description="true or false")]
"""Version 1 accepted 0 and 1 in task files, and copied them into runs."""


class Kind(StrEnum):
    ACCURATE = "accurate"
    FAST = "fast"
    CLASSIC = "classic"
    LARGE = "large"


class AugmentationConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults are the identity transform."""

    horizontal_flip: Flag = field(name="mirror", default=False)
    rotate_90: Flag = field(name="quarter_turns", default=False)
    max_rotation_deg: float = field(name="rotate_deg", default=0)
    scale_jitter: float = field(name="zoom", default=0)
    translation_jitter: float = field(name="shift", default=0)
    max_shear: float = field(name="shear", default=0)
    aspect_jitter: float = field(name="squeeze", default=0)
    brightness_jitter: float = field(name="light", default=0)
    color_jitter: float = field(name="colour", default=0)
    degradation_probability: float = field(name="damage", default=0)
    copy_paste_probability: float = field(name="paste", default=0)
    texture_swap_probability: float = field(name="disguise", default=0)
    background_style: str = field(name="ground", default="clutter")
    object_scale_range: tuple[float, float] = field(name="fill", default=(0.5, 1.0))


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The architecture and hyperparameters of one kind of classifier."""

    kind: Kind = field(name="kind")
    input_size_px: PositiveInt = field(name="size_px")
    epoch_count: NonNegativeInt = field(name="epochs")
    batch_size: PositiveInt = field(name="batch")
    learning_rate: float = field(name="learning_rate")
    backbone_name: str = field(name="backbone", default="")
    layers: tuple[str, ...] = field(name="layers", default=())
    single_logit: Flag = field(name="one_output", default=False)
    trainable_block_count: NonNegativeInt = field(name="tuned_blocks", default=0)
    feature_group_weights: tuple[float, ...] = field(name="emphasis", default=())
    max_landmarks: PositiveInt = field(name="centres", default=MAX_LANDMARKS)
    float_layer_indices: tuple[int, ...] = field(name="float_layers", default=())
    head_lr_multiplier: float = field(name="head_rate", default=1)
    optimizer_name: str = field(name="optimiser", default="adam")
    weight_decay: float = field(name="weight_decay", default=0)
    cosine_schedule: Flag = field(name="cosine_schedule", default=False)
    early_stop_loss: float = field(name="stop_at_loss", default=0)
    min_steps_per_epoch: NonNegativeInt = field(name="least_steps", default=1)
    label_smoothing: float = field(name="smoothing", default=0)
    oversample_minority_classes: Flag = field(name="balance", default=False)
    outlier_ratio: float = field(name="outliers", default=0)
    distillation_weight: float = field(name="distil", default=0)
    has_large_teacher: bool = field(name="large_teacher", default=False)
    teacher_view_count: NonNegativeInt = field(name="teacher_views", default=0)
    anchor_weight: float = field(name="anchor_weight", default=0)
    frozen_stage_count: NonNegativeInt = field(name="frozen_stages", default=0)
    freeze_batch_norm: bool = field(name="frozen_batch_norm", default=False)
    refit_size_px: NonNegativeInt = field(name="refit_size_px", default=0)
    ridge_alpha: PositiveFloat = field(name="ridge_alpha", default=RIDGE_ALPHA)
    augmented_validation: Flag = field(name="hard_validation", default=False)
    embedding_bank_size: PositiveInt = field(name="remembered", default=2048)
    rejection: RejectionConfig = field(name="unsure", default=DEFAULT_REJECTION)
    augmentation: AugmentationConfig = field(name="augment", default=AugmentationConfig())

    @property
    def is_ridge_only(self) -> bool:
        """Whether every epoch refits kernel ridge on a frozen encoder, with no gradient descent."""
        return self.optimizer_name == "ridge"

    @property
    def has_kernel_head(self) -> bool:
        """Whether an epoch 0 fits kernel ridge on the pretrained encoder's features."""
        return self.kind is Kind.ACCURATE or self.is_ridge_only

    @property
    def exported_recipe(self) -> Recipe:
        """Describes the exported network, which a refit makes differ from the trained one."""
        if not self.refit_size_px:
            return self
        return copy.replace(self, optimizer_name="ridge", input_size_px=self.refit_size_px)

    def is_epoch_augmented(self, epoch: int) -> bool:
        """Whether `epoch` learns from any augmented image. The first closed-form fit does not."""
        first_augmented_epoch = 2 if self.kind is Kind.LARGE else 1
        return self.augmentation != AugmentationConfig() and epoch >= first_augmented_epoch
