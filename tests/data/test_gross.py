import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlab.data import prepare

seeds = st.integers(0, 999)


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(8, 1, (120, 3)), columns=list("abc"), index=range(100, 220))
    return X, (2 * X["a"] + X["b"] + 0.1 * rng.normal(size=120)).rename("y")


@given(seeds, st.sampled_from([0.001, 0.1, 10, 1000]), st.sampled_from([1e-9, 1, -1e9]))
def test_a_slipped_decimal_point_is_named_in_any_units(seed, factor, unit):
    X, y = table(seed)
    X.loc[107, "a"] *= factor
    y[150] *= factor
    data = prepare(unit * X, unit * y)
    assert "row 107, column 'a'" in " ".join(data.notices)
    assert "row 150, column 'y'. Left out 1 row" in " ".join(data.notices)
    assert data.index.tolist() == X.index.drop(150).tolist()
    assert np.argwhere(np.isnan(data.x)).tolist() == [[7, 0]]
    assert np.flatnonzero(~data.sound).tolist() == [7]


@pytest.mark.parametrize("code", [-999, -999.25, -200, 9999, 9.9e37, -3.4028235e38])
@pytest.mark.parametrize("count", [2, 90])
def test_a_code_is_missing_however_often_it_occurs_and_is_remembered(code, count):
    X, y = table()
    X.iloc[:count, 2] = code
    y.iloc[-2:] = code
    data = prepare(X, y)
    assert (len(data.x), np.isnan(data.x).sum()) == (118, count)
    assert data.sound.all() == (count == 90)
    assert np.isnan(data.schema.encode(X[:1])).tolist() == [[False, False, True]]
    assert np.isnan(data.target.encode(y[-1:])).all()


def test_a_negative_code_shows_beside_a_tail_longer_than_itself():
    X, y = table()
    X["c"] = np.exp(X["c"] - 2)
    X.iloc[:10, 2] = -200
    assert np.isnan(prepare(X, y).x[:, 2]).sum() == 10


def test_a_code_among_two_classes_is_no_third_class():
    X, y = table()
    assert prepare(X, (y > 24).astype(int).mask(y.index == 105, -999)).target.classes.tolist() == [
        0,
        1,
    ]


def test_rows_are_named_by_the_users_identifier():
    X, y = table()
    y[103] = -999
    data = prepare(X.assign(sample=[f"S{n:03}" for n in range(120)]), y)
    assert "row 103 (sample S003), column 'y'" in " ".join(data.notices)


def test_one_option_keeps_them():
    X, y = table()
    data = prepare(X.mask(X.max() == X, -999), y.mask(y == y.max(), 1e6), keep_gross_errors=True)
    assert (data.x.min(), data.y.max()) == (-999, 1e6)


@given(seeds, st.floats(0.5, 1.5))
def test_a_long_tail_loses_nothing(seed, sigma):
    values = np.random.default_rng(seed).lognormal(0, sigma, (200, 4))
    data = prepare(values[:, :3], values[:, 3])
    np.testing.assert_array_equal(np.hstack([data.x, data.y]), values)


def test_extreme_samples_levels_and_blanks_are_measurements():
    X, y = table()
    X.loc[100], y[100] = 100 * X.loc[100], 100 * y[100]
    X.loc[101, "a"] = 0
    X = X.assign(dose=np.resize([0, 10, 100, 999], 120), rare=X.index == 110)
    data = prepare(X, y)
    assert len(data.x) == 120
    assert not np.isnan(data.x).any()
