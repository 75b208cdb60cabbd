"""Totals and disguised numbers in a DataFrame that never went through `read_table`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlab.data import prepare
from actlab.io.totals import find_totals

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.uniform(1, 9, (20, 3)).round(3), columns=["a", "b", "y"])


def prepared(table):
    return prepare(table.drop(columns="y"), table["y"])


@pytest.mark.parametrize("summary", ["sum", "mean"])
def test_a_labelled_total_is_refused(summary):
    table = TABLE.copy()
    table.loc[summary.title()] = table.agg(summary).round(3)
    with pytest.raises(ValueError, match=f"Row '{summary.title()}' of X"):
        prepared(table)
    table = table.reset_index(names="sample").sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"Row 20 of X, labelled .*keep_totals"):
        prepared(table)
    table.attrs["keep_totals"] = True
    assert len(prepared(table).x) == 21


def test_a_total_without_a_label_draws_a_warning():
    table = pd.concat([TABLE, TABLE.sum().to_frame().T], ignore_index=True)
    with pytest.warns(UserWarning, match="Row 20 of X looks like a total"):
        assert any("Row 20" in notice for notice in prepared(table).notices)


def test_a_rating_called_average_is_a_category():
    table = TABLE.assign(rating=["Good", "Average"] * 10)
    assert prepared(table).schema.levels[-1] == ("Average", "Good")


@given(st.integers(0, 10_000), st.integers(3, 40), st.integers(1, 6), st.integers(0, 3))
def test_measurements_are_not_taken_for_totals(seed, rows, columns, decimals):
    values = np.random.default_rng(seed).lognormal(1, 1, (columns, rows)).round(decimals)
    assert find_totals(list(values), {}, rows) == {}


@given(st.integers(0, 10_000), st.integers(3, 12))
def test_readings_on_a_large_offset_are_not_taken_for_means(seed, digits):
    values = 10.0**digits + np.random.default_rng(seed).normal(size=(3, 30))
    assert find_totals(list(values), {}, 30) == {}


@pytest.mark.parametrize("form", ["${:.2f}", "{:.0f},5 mg", "{:.0f},5{:.0f}"])
@pytest.mark.parametrize("column", ["a", "y"])
def test_numbers_in_disguise_do_not_become_categories(form, column):
    table = TABLE.assign(**{column: [form.format(n, n) for n in range(20)]})
    with pytest.raises(ValueError, match=rf"row 0, column '{column}'.* which is a number written"):
        prepared(pd.concat([table, table], ignore_index=True))


def test_a_column_that_is_mostly_below_detection_is_not_categories():
    table = TABLE.assign(a=["<0.05"] * 18 + ["n.d.", "0.07"])
    with pytest.raises(ValueError, match=r"'<0\.05' in row 0, column 'a'"):
        prepared(table)


def test_a_category_that_was_read_as_a_number_is_recognised():
    schema = prepared(TABLE.assign(oven=["01", "B", "C", "D"] * 5)).schema
    assert schema.encode(TABLE[:2].assign(oven=[1, 2]))[:, -1].tolist() == [0, -1]
