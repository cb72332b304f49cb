import codecs
import csv

from hypothesis import given
from hypothesis import strategies as st

from desktop.engine import Status
from desktop.engine.review.csv_export import escape_csv_cell, write_csv


def test_csv_has_bom_escaped_corrections_and_ground_truth(table, tmp_path):
    table.correct_rows([0], '=1+1,"é"')
    csv_path = tmp_path / "out.csv"
    write_csv(csv_path, table, table.resolve_ground_truth)
    assert csv_path.read_bytes().startswith(codecs.BOM_UTF8 + b"path,")
    with csv_path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["label"], rows[0]["corrected"]) == ('\'=1+1,"é"', "yes")
    assert (rows[3]["label"], rows[3]["actual"]) == ("blue", "red")
    assert (rows[4]["status"], rows[4]["error"]) == (Status.ERROR, "The file is empty.")


@given(st.text("=+-@ \t\ra1"))
def test_escaped_cell_never_starts_a_formula(text):
    cell = escape_csv_cell(text)
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(tuple("=+-@"))
