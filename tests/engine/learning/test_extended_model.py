"""Teaching on top of a model and from names, with the real encoders."""

import numpy as np
import pytest
from skimage import data

from benchmarks.teaching import measure_outcome, sample_examples, teach_model
from desktop.engine import Classifier, Status
from desktop.engine.data.datasets import read_dataset
from desktop.engine.imaging.decoding import read_image
from desktop.engine.inference.catalog import find_model
from desktop.engine.learning.few_shot import train_few_shot_model
from desktop.engine.learning.named_classes import embed_names, report_identical_names
from desktop.engine.learning.text.encoder import embed_texts
from desktop.engine.learning.vocabulary import list_vocabulary_prompts, load_vocabulary
from tests.helpers.samples import sample_crops, save_image


def teach_classifier(directory, output_path, **options):
    train_few_shot_model(directory, output_path, **options).model_file.commit()
    return Classifier.open(output_path)


@pytest.mark.parametrize("name", ["garbage-fast", "birds"])
def test_one_example_adds_a_class_and_the_result_can_be_its_own_base(name, tmp_path):
    base, path = Classifier.open(name), tmp_path / "mine.onnx"
    cat_path = save_image(data.chelsea(), tmp_path / "first" / "my_cat" / "1.png")
    classifier = teach_classifier(tmp_path / "first", path, base_path=base.path)
    assert classifier.info.labels == (*base.info.labels, "my_cat")
    assert (classifier.info.card.kind, classifier.info.card.licence) == (
        "taught fast",
        base.info.card.licence,
    )
    assert classifier.classify(data.chelsea()[10:, 20:]).label == "my_cat"

    label = base.info.labels[0]
    cup_path = save_image(data.coffee(), tmp_path / "second" / label.upper() / "1.png")
    classifier = teach_classifier(tmp_path / "second", path, base_path=path)
    assert classifier.info.labels == (*base.info.labels, "my_cat")
    assert [classifier.classify(p).label for p in (cat_path, cup_path)] == ["my_cat", label]

    save_image(data.chelsea(), tmp_path / "third" / "_nothing" / "1.png")
    assert teach_classifier(tmp_path / "third", path, base_path=path).classify(cat_path).empty


def test_examples_that_the_base_has_learned_are_not_scored(tmp_path):
    for index, photo in enumerate([data.chelsea(), data.coffee()]):
        save_image(photo, tmp_path / "in" / "glass" / f"{index}.png")
    path = tmp_path / "mine.onnx"
    assert teach_classifier(
        tmp_path / "in", path, base_path=find_model("garbage-fast")
    ).info.card.accuracy
    assert not teach_classifier(tmp_path / "in", path, base_path=path).info.card.accuracy


def test_correction_holds_whichever_view_the_new_model_answers_for(real_data, tmp_path):
    sources = {
        "trash": real_data / "waste-scenes" / "taco" / "images" / "1081.jpg",
        "_nothing": min((real_data / "garbage" / "train" / "glass").iterdir()),
    }
    paths = [save_image(read_image(p), tmp_path / "in" / k / "1.png") for k, p in sources.items()]
    base_path = find_model("garbage")
    classifier = teach_classifier(tmp_path / "in", tmp_path / "mine.onnx", base_path=base_path)
    results = list(map(classifier.classify, paths))
    assert [(result.label, result.empty) for result in results] == [("trash", False), (None, True)]


def test_names_that_differ_only_in_punctuation_are_reported(text_encoder):
    names = ["A+", "A-"]
    (warning,) = report_identical_names(names, embed_names(names))
    assert "“A+” and “A-”" in warning


def test_names_alone_make_a_model_that_an_example_refines(text_encoder, tmp_path):
    names_path = tmp_path / "names.onnx"
    classifier = teach_classifier(None, names_path, labels=["pets", "coffee"])
    images = data.chelsea(), data.coffee(), data.rocket(), np.full((64, 64, 3), 128, np.uint8)
    results = list(map(classifier.classify, images))
    assert [result.label for result in results] == ["pets", "coffee", None, None]
    assert [result.empty for result in results] == [False, False, False, True]

    save_image(data.rocket(), tmp_path / "in" / "launch" / "1.png")
    classifier = teach_classifier(tmp_path / "in", tmp_path / "more.onnx", base_path=names_path)
    labels = [classifier.classify(image[8:, 8:]).label for image in images[:3]]
    assert labels == ["pets", "coffee", "launch"]


def test_name_is_added_to_a_large_model_that_was_taught_without_names(text_encoder, tmp_path):
    photos = {"first": data.coffee(), "second": data.rocket()}
    for label, photo in photos.items():
        save_image(photo, tmp_path / "in" / label / "1.png")
        save_image(photo[40:, 60:], tmp_path / "in" / label / "2.png")
    path = tmp_path / "mine.onnx"
    classifier = teach_classifier(tmp_path / "in", path, kind="large", mode="scene")
    assert classifier.classify(data.chelsea()).status is Status.UNSURE

    classifier = teach_classifier(None, path, base_path=path, labels=["cat"])
    labels = [classifier.classify(photo).label for photo in (*photos.values(), data.chelsea())]
    assert labels == ["first", "second", "cat"]


def test_vocabulary_embeddings_match_its_texts(text_encoder):
    prompts, embeddings = list_vocabulary_prompts(), load_vocabulary()
    assert len(prompts) == len(embeddings)
    assert embed_texts([prompts[0], prompts[-1]]) == pytest.approx(embeddings[[0, -1]], abs=2e-3)


def test_fast_model_is_small_and_rejects_another_object(tmp_path):
    photos = {"cat": data.chelsea(), "cup": data.coffee()}
    for label, photo in photos.items():
        for index, crop in enumerate(sample_crops(photo, 10)):
            save_image(crop, tmp_path / "in" / label / f"{index}.jpg")
    classifier = teach_classifier(tmp_path / "in", tmp_path / "fast.onnx", kind="fast")
    assert classifier.path.stat().st_size < 4e6
    crops = [sample_crops(photo, 1, seed=1)[0] for photo in (*photos.values(), data.rocket())]
    assert [classifier.classify(crop).label for crop in crops] == ["cat", "cup", None]


def test_photos_of_another_camera_are_learned_without_forgetting(real_data):
    landfill = read_dataset([real_data / "garbage-landfill"]).examples
    landfill = [example for example in landfill if example.label not in ("textile", "vegetation")]
    trashnet = read_dataset([real_data / "garbage" / "val"]).examples
    sample = sample_examples(landfill, 10, seed=0)
    others = [example for example in landfill if example not in sample]
    with teach_model(sample, base_path=find_model("garbage-fast")) as classifier:
        base = Classifier.open("garbage-fast")
        assert (
            measure_outcome(classifier, others).right > measure_outcome(base, others).right + 0.15
        )
        assert (
            measure_outcome(classifier, trashnet).right
            > measure_outcome(base, trashnet).right - 0.02
        )
