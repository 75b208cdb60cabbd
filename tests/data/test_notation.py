"""Units, codes for missing and spellings of categories, in DataFrames and in files."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from actlab.data import Schema, prepare
from actlab.io.tables import read_table

from .test_schema import through_json

DOSES = np.arange(5, 25)
Y = np.sqrt(DOSES)


@pytest.fixture(params=["in memory", "from a file"])
def table(request, tmp_path):
    def make(**columns):
        frame = pd.DataFrame(columns)
        if request.param == "in memory":
            return frame
        frame.to_csv(tmp_path / "table.csv", index=False)
        return read_table(tmp_path / "table.csv")

    return make


def with_unit(form, values=DOSES):
    return [form.format(value) for value in values]


@pytest.mark.parametrize(
    ("form", "factor"),
    [
        ("{}mg", 1),
        ("{}0 mg", 10),
        ("-{}.0 °C", -1),
        ("{}e-3 µg/mL", 1e-3),
        ("{} %", 0.01),
        ("{} lux", 1),
    ],
)
def test_one_unit_throughout_makes_numbers(table, form, factor):
    both = table(dose=with_unit(form), y=with_unit(form, DOSES[::-1]))
    data = prepare(both[["dose"]], both["y"])
    assert_allclose(np.c_[data.x, data.y], factor * np.c_[DOSES, DOSES[::-1]])
    assert data.schema.units == data.target.units == (form.lstrip("-{}.0e3 "),)


def test_a_few_doses_with_gaps_and_a_bare_zero_are_numbers_too(table):
    both = table(dose=["0", "5 mg", "n/a", "10mg"] * 5, y=["1 g", "2 g", "3 g", "2 g"] * 5)
    data = prepare(both[["dose"]], both["y"])
    assert_array_equal(np.c_[data.x, data.y][:4], [[0, 1], [5, 2], [10, 2], [0, 1]])
    assert "Dropped 5 rows without any input." in data.notices


@pytest.mark.parametrize(
    ("form", "odd"),
    [("{}mg", "7g"), ("{}mg", "7"), ("{}mg", "<1mg"), ("{}%", "30"), ("{}", "30%"), ("{}", "7mg")],
)
@pytest.mark.parametrize("role", ["dose", "y"])
def test_a_cell_without_the_column_s_unit_is_named(table, form, odd, role):
    def fit():
        both = table(**{"dose": DOSES, "y": Y, role: [*with_unit(form)[:-1], odd]})
        prepare(both[["dose"]], both["y"])

    with pytest.raises(ValueError, match=f"'{odd}' in row 19, .*'{role}'|'{role}' holds '{odd}'"):
        fit()


@pytest.mark.parametrize("labels", ["1A 1B 2A 2C", "1st 2nd 3rd 4th", "9am 11am 1pm 3pm"])
def test_labels_that_start_with_a_digit_stay_categories(table, labels):
    schema = prepare(table(kind=labels.split() * 5, dose=DOSES), Y).schema
    assert schema.levels[0] == tuple(sorted(labels.split()))


def test_the_unit_is_checked_at_prediction(table):
    schema = through_json(prepare(table(dose=with_unit("{}µg"), age=Y), Y).schema)
    for same in (["7 \N{GREEK SMALL LETTER MU}g"], [7]):
        assert_array_equal(schema.encode(table(dose=same, age=[1])), [[7, 1]])
    for column, other in [("dose", "7mg"), ("dose", "7%"), ("age", "7 h")]:
        with pytest.raises(ValueError, match=f"row 0, column '{column}'"):
            schema.encode(table(**{"dose": [7], "age": [1], column: [other]}))


def test_categories_that_look_like_quantities_are_still_found(table):
    schema = Schema(("dose",), (("10mg", "5mg"),))
    assert_array_equal(schema.encode(table(dose=["5mg", "10mg", "7mg"], n=1)), [[1], [0], [-1]])


def test_units_with_a_decimal_comma_and_in_a_table_without_bare_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("dose;mass\n5,5 mg;1,25 g\n7 mg;3 g\n")
    assert_array_equal(read_table(tmp_path / "a.csv"), [[5.5, 1.25], [7, 3]])


def test_the_codes_that_a_file_was_read_with_are_remembered(tmp_path):
    rows = "".join(f"{n},{'ab'[n % 2]},{n**2}\n" for n in range(9))
    (tmp_path / "a.csv").write_text(f"a,kind,y\n{rows}n.d.,lost,1\n")
    both = read_table(tmp_path / "a.csv", missing=[-200, "n.d.", "lost"])
    data = prepare(both[["a", "kind"]].assign(shifted=both["y"] - 200), both["y"])
    new = {"a": [-200.0, "n.d.", "-200.0"], "kind": ["lost", -200, "a"], "shifted": -200}
    expected = [[np.nan, np.nan, -200], [np.nan, np.nan, -200], [np.nan, 0, -200]]
    assert_array_equal(through_json(data.schema).encode(new), expected)
    assert_array_equal(
        through_json(data.target).encode([-200, "n.d.", 3])[:, 0], [np.nan] * 2 + [3]
    )


@given(st.lists(st.booleans(), min_size=8, max_size=8), st.sampled_from([" ", "  ", "\u00a0"]))
def test_case_and_spacing_do_not_make_a_new_category(capitals, space):
    typed = "".join(c.upper() if up else c for c, up in zip("rosé oak", capitals, strict=True))
    schema = Schema(("wood",), (("ash", "Rosé oak"),))
    assert schema.encode([f" {typed} ".replace(" ", space)]).item() == 1


def test_spellings_stay_apart_if_training_had_both():
    schema = Schema(("a",), (("CO", "Co", "001", "02", "2.0"),))
    typed = ["CO", "Co ", "co", 1, "1", 1.0, "02", 2]
    assert schema.encode(np.array(typed, object))[:, 0].tolist() == [0, 1, -1, 2, 2, 2, 3, -1]


def test_a_class_is_named_without_stray_spaces():
    target = prepare(DOSES, ["Pass ", *["Fail", "Pass"] * 9, " Fail"]).target
    assert target.classes.tolist() == ["Fail", "Pass"]
