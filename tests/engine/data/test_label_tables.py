import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import DataError
from desktop.engine.data import label_tables
from tests.helpers.datasets import read_labels, read_notes, write_files

NAMES = ("images/01.png", "images/02.png", "images/03.png")
LABELS = dict(zip(NAMES, ("cat", "dog", "cat"), strict=True))
PLAIN_TABLE = "filename,label\n01.png,cat\n02.png,dog\n03.png,cat\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_TABLE,
        "id,breed\n01,cat\n02,dog\n03,cat\n",
        "id,label\n1,cat\n2,dog\n3,cat\n",
        "01.png,cat\n02.png,dog\n03.png,cat",
        "Bild;Art\r\n01.PNG;cat\r\n02.jpg;dog\r\n03.png;cat\r\n;\r\n",
        "label\tpath\ncat\timages\\01.png\ndog\t./images/02.png\ncat\t/kaggle/input/images/03.png\n",
        ",image,class\n1,03,cat\n2,01,cat\n3,02,dog\n",
        "file,class_id,class_name\n01.png,0,cat\n02.png,1,dog\n03.png,0,cat\n",
        "filename, cat, dog, Unlabeled\n01.png, 1, 0, 0\n02.png, 0, 1, 0\n03.png, 1, 0, 0\n",
        "image;cat;dog\n01;1,0;0,0\n02;0,0;1,0\n03;1,0;0,0\n",
        "image,cat,dog\n01,TRUE,\n02,,TRUE\n03,TRUE,\n",
        "filename,width,class,xmin\n01.png,8,cat,1\n01.png,8,cat,2\n02.png,8,dog,1\n03.png,8,cat,1",
        "My pets,\nExported by,me\n\n" + PLAIN_TABLE,
        PLAIN_TABLE.encode("utf-8-sig"),
        PLAIN_TABLE.replace(",", "\t").encode("utf-16"),
    ],
)
def test_csv_dialects_give_same_labels(tmp_path, text):
    write_files(tmp_path, *NAMES, labels=text)
    assert read_labels(tmp_path) == LABELS
    assert not read_notes(tmp_path)


@given(
    st.lists(st.sampled_from(["a,b", 'c "d"', "é;f", "0", "=1+1"]), min_size=3, max_size=3),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_written_labels_are_read_back(tmp_path_factory, labels, delimiter, quoting):
    expected, buffer = dict(zip(NAMES, labels, strict=True)), io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
    writer.writerows([("file", "label"), *expected.items()])
    root = write_files(tmp_path_factory.mktemp("set"), *NAMES, labels=buffer.getvalue())
    assert read_labels(root) == expected


def test_each_split_may_have_own_table_with_same_file_names(tmp_path):
    tables = {
        "train/_classes": "filename, a, b\n1.png, 1, 0\n2.png, 0, 1\n",
        "valid/_classes": "filename, a, b\n1.png, 0, 1\n2.png, 1, 0\n",
    }
    write_files(tmp_path, "train/1.png", "train/2.png", "valid/1.png", **tables)
    expected = {"train/1.png": "train:a", "train/2.png": "train:b", "valid/1.png": "val:b"}
    assert read_labels(tmp_path) == expected
    assert "1 row of" in read_notes(tmp_path) and "file: 2.png" in read_notes(tmp_path)


@pytest.mark.parametrize("table_name", ["trainLabels", "labels", "annotations/train"])
def test_competition_labels_apply_to_training_images(tmp_path, table_name):
    names = [f"{split}_images/{number}.png" for split in ("train", "test") for number in "12"]
    tables = {table_name: "id,label\n1,a\n2,b\n", "test": "id\n1\n2\n"}
    write_files(tmp_path, *names, sample_submission="id,label\n1,a\n2,a\n", **tables)
    assert read_labels(tmp_path) == {names[0]: "train:a", names[1]: "train:b"}
    assert "2 images without a label" in read_notes(tmp_path)


@pytest.mark.parametrize(
    "tables",
    [
        {"train": "file,label\n01,cat\n02,dog\n", "test": "file,label\n03,cat\n"},
        {"data": "file,set,animal\n01,Training,cat\n02,Training,dog\n03,Test,cat\n"},
    ],
)
def test_split_comes_from_table_name_or_column(tmp_path, tables):
    write_files(tmp_path, *NAMES, **tables)
    assert list(read_labels(tmp_path).values()) == ["train:cat", "train:dog", "test:cat"]


def test_rows_of_units_and_totals_are_no_examples(tmp_path):
    text = "id,cat,dog\n-,flag,flag\n01,1,0\n02,0,1e0\n03,1,0\nTotal,2,1\n"
    assert read_labels(write_files(tmp_path, *NAMES, labels=text)) == LABELS


def test_binary_label_column_is_not_one_hot(tmp_path):
    write_files(tmp_path, *NAMES, labels="name,label,is_valid\n01,1,False\n02,0,True\n03,0,False")
    assert list(read_labels(tmp_path).values()) == ["1", "0", "0"]


def test_table_labels_numbered_parts(tmp_path):
    write_files(tmp_path, "part_1/01.png", "part_1/02.png", "part_2/03.png", labels=PLAIN_TABLE)
    assert list(read_labels(tmp_path).values()) == ["cat", "dog", "cat"]


def test_table_labels_flat_test_split_beside_class_directories(tmp_path):
    table = "Width,ClassId,Path\n8,1,Test/1.png\n"
    write_files(tmp_path, "Train/0/1.png", "Train/1/1.png", "Test/1.png", Test=table)
    assert list(read_labels(tmp_path).values()) == ["train:0", "train:1", "test:1"]


@pytest.mark.parametrize(
    "text",
    [
        "path,status,label,confidence\n1.png,ok,x,1\n2.png,ok,y,1\n3.png,ok,x,1\n",
        "epoch,class\n1,x\n2,y\n3,x\n",
        "file,author\n1.png,x\n2.png,y\n3.png,x\n",
        "file,label\n1.png,b\n2.png,a\n3.png,b\n",
        b"\xff\x00\xfe",
    ],
)
def test_stray_table_does_not_override_class_directories(tmp_path, text):
    write_files(tmp_path, "a/1.png", "a/2.png", "b/3.png", stray=text)
    assert list(read_labels(tmp_path).values()) == ["a", "a", "b"]


def test_table_that_contradicts_directories_must_be_selected(tmp_path):
    write_files(tmp_path, "day/01.png", "day/02.png", "night/03.png", labels=PLAIN_TABLE)
    with pytest.raises(DataError, match="has cat, dog, but the directories are day, night"):
        read_labels(tmp_path)
    assert list(read_labels(tmp_path / "labels.csv").values()) == ["cat", "dog", "cat"]


def test_few_rows_without_single_label_are_left_out_and_named(tmp_path):
    rows = [f"{number}.png,{number % 2},{1 - number % 2}" for number in range(10)]
    table = "\n".join(["file,a,b", *rows, "both.png,1,1", "none.png,0,0"])
    write_files(tmp_path, *(f"{n}.png" for n in (*range(10), "both", "none")), labels=table)
    assert len(read_labels(tmp_path)) == 10
    assert "line 12 gives both.png the labels a, b" in read_notes(tmp_path)
    assert "such as none.png" in read_notes(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,a,b\n01,1,1\n02,1,0\n", "line 2 gives 01.png the labels a, b"),
        (PLAIN_TABLE + "01.png,dog\n", "line 5 gives 01.png the labels cat, dog"),
        ("file,a,b\n01,1,0\n02,0,1\n03,0,#N/A\n", "line 4: `b` must be 0 or 1, got '#N/A'"),
        ("file,color,size\n01,red,s\n02,red,l\n03,blue,l\n", "could be the label: `color`, `size`"),
        ("file,label\n01,pêche\n02,a\n".encode("cp1252"), "line 2: .* not valid UTF-8"),
        ("file,label\nx.png,a\ny.png,b\n", r"In labels\.csv, there is no column"),
    ],
)
def test_ambiguous_table_error_names_the_cause(tmp_path, text, cause):
    write_files(tmp_path, *NAMES, labels=text)
    with pytest.raises(DataError, match=cause):
        read_labels(tmp_path)


def test_name_that_matches_two_images_is_an_error(tmp_path):
    write_files(tmp_path, "part1/01.png", "part2/01.png", labels=PLAIN_TABLE)
    with pytest.raises(DataError, match=r"line 2: '01\.png' matches both"):
        read_labels(tmp_path)


def test_oversized_table_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(label_tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(DataError, match="maximum for a label CSV is 10"):
        read_labels(write_files(tmp_path, *NAMES, labels=PLAIN_TABLE))


def test_column_that_describes_the_label_is_not_ambiguous(tmp_path):
    text = "image_id,dx_type,dx\na,histo,nv\nb,histo,mel\nc,consensus,nv\n"
    write_files(tmp_path, "a.png", "b.png", "c.png", metadata=text)
    assert read_labels(tmp_path) == {"a.png": "nv", "b.png": "mel", "c.png": "nv"}
