import copy
import re
import shutil

import msgspec
import pytest

from desktop.engine.common.errors import SortsightError, UsageError
from desktop.engine.learning.ood import RejectionConfig
from trainer.tasks import catalog
from trainer.tasks.catalog import Archive, DataSource, Prompts, Task, list_task_names, load_task
from trainer.tasks.recipes import AugmentationConfig, Kind, Recipe

# Every key of version 1, each with its own value.
VERSION_1_TASK = """
description = "Screws"
data = "Own photos"
licence = "CC0"
default_kind = "fast"
mode = "gestures"
keep_bursts = false

[[sources]]
name = "set"
page = "page URL"
base = "base URL"
archives = [{ file = "set.zip", split = "train", sha256 = "ab", git_blob = "cd" }]
split_lists = "{split}.txt"
cifar10_classes = ["cat"]

[fast]
size_px = 11
epochs = 12
batch = 13
learning_rate = 0.1
backbone = "net"
layers = ["relu"]
one_output = true
tuned_blocks = 14
emphasis = [0.2, 1]
centres = 15
float_layers = [16]
head_rate = 17
optimiser = "sgd"
weight_decay = 0.3
cosine_schedule = false
stop_at_loss = 0.4
least_steps = 18
smoothing = 0.5
balance = 0
outliers = 0.6
distil = 0.7
hard_validation = 1
remembered = 19

[fast.augment]
mirror = true
quarter_turns = false
rotate_deg = 20
zoom = 0.01
shift = 0.02
shear = 0.03
squeeze = 0.04
light = 0.05
colour = 0.06
damage = 0.07
paste = 0.08
disguise = 0.09
ground = "studio"
fill = [0.8, 0.9]
"""


@pytest.fixture
def load_task_text(tmp_path, monkeypatch):
    shutil.copy(catalog.TASK_DIRECTORY / "defaults.toml", tmp_path)
    monkeypatch.setattr(catalog, "TASK_DIRECTORY", tmp_path)

    def load_text(text, encoding="utf-8"):
        (tmp_path / "screws.toml").write_text(text, encoding=encoding)
        return load_task("screws")

    return load_text


def test_five_tasks_are_bundled():
    assert list_task_names() == ["birds", "fruits", "garbage", "gestures", "pets"]


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".", "a" * 99])
def test_task_name_cannot_be_a_path(name):
    with pytest.raises(UsageError):
        load_task(name)


def test_every_version_1_key_sets_its_field(load_task_text):
    task = load_task_text(VERSION_1_TASK)
    archive = Archive(file_name="set.zip", split="train", sha256="ab", git_blob_sha1="cd")
    source = DataSource(
        name="set",
        page_url="page URL",
        base_url="base URL",
        archives=(archive,),
        split_list_template="{split}.txt",
        cifar10_classes=("cat",),
    )
    assert copy.replace(task, recipes={}) == Task(
        name="screws",
        description="Screws",
        data_description="Own photos",
        license="CC0",
        default_kind=Kind.FAST,
        mode="gestures",
        keep_near_duplicates_together=False,
        sources=(source,),
        recipes={},
    )
    defaults = load_task("custom").recipes[Kind.FAST]
    assert task.recipes[Kind.FAST] == Recipe(
        kind=Kind.FAST,
        input_size_px=11,
        epoch_count=12,
        batch_size=13,
        learning_rate=0.1,
        backbone_name="net",
        layers=("relu",),
        single_logit=True,
        trainable_block_count=14,
        feature_group_weights=(0.2, 1),
        max_landmarks=15,
        float_layer_indices=(16,),
        head_lr_multiplier=17,
        optimizer_name="sgd",
        weight_decay=0.3,
        cosine_schedule=False,
        early_stop_loss=0.4,
        min_steps_per_epoch=18,
        label_smoothing=0.5,
        oversample_minority_classes=False,
        outlier_ratio=0.6,
        distillation_weight=0.7,
        augmented_validation=True,
        embedding_bank_size=19,
        anchor_weight=defaults.anchor_weight,
        freeze_batch_norm=defaults.freeze_batch_norm,
        rejection=defaults.rejection,
        augmentation=AugmentationConfig(
            horizontal_flip=True,
            rotate_90=False,
            max_rotation_deg=20,
            scale_jitter=0.01,
            translation_jitter=0.02,
            max_shear=0.03,
            aspect_jitter=0.04,
            brightness_jitter=0.05,
            color_jitter=0.06,
            degradation_probability=0.07,
            copy_paste_probability=0.08,
            texture_swap_probability=0.09,
            background_style="studio",
            object_scale_range=(0.8, 0.9),
        ),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_task_file_overrides_single_keys_but_whole_augmentation(load_task_text, encoding):
    task = load_task_text("[fast]\nbatch = 7\naugment = { mirror = true }", encoding)
    assert task.recipes[Kind.FAST] == copy.replace(
        load_task("custom").recipes[Kind.FAST],
        batch_size=7,
        augmentation=AugmentationConfig(horizontal_flip=True),
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("[fast]\nbatch = 0", "[fast]: `batch` must be an integer of at least 1, got 0"),
        ("[fast]\nbatch_size = 8", "unknown field `batch_size`"),
        ("[fast]\naugment = { mirror = 'yes' }", "`augment.mirror` must be true or false"),
        ("[large]\nsize_px = 160", "[large]: `size_px` cannot be changed, got 160"),
        (
            "[large]\nunsure = { gap_fraction = 2 }",
            "`unsure.gap_fraction` must be a number from 0 to 1",
        ),
        ("[prompts]\noutside = 'a cat'", "`prompts.outside`"),
        ("[prompts]\noutside = [' ']", "`prompts.outside"),
        ("fast = 3", "`fast` must be a table, got 3"),
        ("default_kind = 'slow'", "`default_kind`"),
        ("[fast", "not valid UTF-8 TOML"),
    ],
)
def test_invalid_task_file_names_file_and_key(load_task_text, text, expected_message):
    with pytest.raises(SortsightError, match=rf"screws\.toml.*{re.escape(expected_message)}"):
        load_task_text(text)


@pytest.mark.parametrize(
    "schema", [Task, DataSource, Archive, Prompts, Recipe, AugmentationConfig, RejectionConfig]
)
def test_defaults_file_documents_every_key(schema):
    lines = (catalog.TASK_DIRECTORY / "defaults.toml").read_text(encoding="utf-8").splitlines()
    documented_words = set(re.findall(r"\w+", " ".join(line for line in lines if line[:1] == "#")))
    stored_keys = {field.encode_name for field in msgspec.structs.fields(schema)}
    assert stored_keys - documented_words <= {"kind"}  # Given by the table's name.


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '[fast]\noptimiser = "sdg"',
            "`optimiser` must be one of adam, adamw, sgd, ridge, got 'sdg'",
        ),
        ('[fast]\noptimiser = "SGD"', "got 'SGD'"),
        ('[fast]\noptimizer = "sgd"', "`optimizer`"),
        ('[fast]\nkind = "classic"', "`kind`"),
        ('[fast.augment]\nground = "studoi"', "`augment.ground` must be one of clutter, studio"),
        ("[fast.augment]\ncolor = 0.1", "`color`"),
        ('[classic]\nlayers = ["conv 8 3 valid"]', "got 'conv 8 3 valid'"),
        ('[classic]\nlayers = ["dense many"]', "got 'dense many'"),
        ("[fsat]\nepochs = 1", "`fsat`"),
        ('name = "other"', "`name`"),
        ('mode = "gesture"', "'gesture'"),
        ('default_kind = "quick"', "'quick'"),
        ('[[sources]]\nname = "a"\npage = "b"\nbsae = "c"', "`bsae`"),
        ('sources = [{name = "a", page = "b", archives = [{file = "c", sha = "d"}]}]', "`sha`"),
        (
            'sources = [{name = "a", page = "b", archives = [{file = "c", split = "tset"}]}]',
            "'tset'",
        ),
    ],
)
def test_misspelled_key_or_choice_is_named(load_task_text, text, cause):
    with pytest.raises(SortsightError, match=re.escape(cause)):
        load_task_text(text)
