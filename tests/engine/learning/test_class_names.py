import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import UsageError
from desktop.engine.learning.class_names import MAX_NAME_COUNT, parse_class_names


@pytest.mark.parametrize(
    "text",
    [
        "cans,cartons,food waste",
        " cans , cartons ;food\N{NO-BREAK SPACE} waste, ",
        "cans\r\ncartons\r\n\r\nfood waste\r\n",
        '“cans”, "cartons", food waste, Cans',
        "cans\N{FULLWIDTH COMMA}cartons\tfood waste",
    ],
)
def test_typed_variants_give_the_same_names(text):
    assert parse_class_names(text) == ("cans", "cartons", "food waste")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" , ", "Type the class names"),
        ("cans, Unsure", "“Unsure” is a reserved name"),
        ("x" * 201, "201 characters"),
        (",".join(map(str, range(MAX_NAME_COUNT + 1))), "1,001 class names"),
    ],
    ids=["blank", "reserved", "long", "many"],
)
def test_invalid_names_are_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse_class_names(text)


@given(st.text('aAbß ,;\n"', max_size=20))
def test_parsed_names_parse_to_themselves(text):
    names = parse_class_names(f"x,{text}")
    assert parse_class_names(", ".join(names)) == names
