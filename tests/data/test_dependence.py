from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from sklearn.model_selection import KFold

from actlab.data import fold_notices, holdout, make_folds, prepare

seeds = st.integers(0, 999)
DAYS = pd.date_range("2024-01-01", periods=120)


def replicates(seed=0, repeats=3, scatter=0.01):
    rng = np.random.default_rng(seed)
    sample = rng.permutation(np.arange(40).repeat(repeats))
    x = rng.normal(size=(40, 3))[sample] + scatter * rng.normal(size=(len(sample), 3))
    return pd.DataFrame(x, columns=list("abc")), rng.normal(size=40)[sample], sample


def walks(seed=0, rows=120):
    values = np.random.default_rng(seed).normal(size=(rows, 4)).cumsum(axis=0)
    return pd.DataFrame(values[:, :3], columns=list("abc")), values[:, 3]


def stay_together(data, sample):
    folds = make_folds(data, 5)
    splits = [*folds, holdout(data, folds[0].train, 0.2, 0)]
    return not any(set(sample[train]) & set(sample[test]) for train, test in splits)


@given(seeds, st.integers(2, 5), st.sampled_from([0, 1e-4, 0.03]), st.sampled_from([0, 0.01]))
def test_near_copies_stay_together_in_any_order(seed, repeats, scatter, repeatability):
    X, y, sample = replicates(seed, repeats, scatter)
    data = prepare(X, y + repeatability * np.random.default_rng(seed + 1).normal(size=len(y)))
    assert stay_together(data, sample)
    assert data.independent_rows >= 35
    assert data.dependence.copies >= repeats


@pytest.mark.parametrize(
    "label",
    [
        lambda X, ids: X.assign(sample=ids),
        lambda X, ids: X.assign(
            sample_id=[f"S{n}" if at % 2 else f"s{n} " for at, n in enumerate(ids)]
        ),
        lambda X, ids: X.assign(tablet=[f"T{n}" for n in ids]),
        lambda X, ids: X.set_axis([f"S{n}" for n in ids]),
        lambda X, ids: X.assign(sample=ids, rep_id=pd.Series(ids).groupby(ids).cumcount()),
    ],
    ids=["numbers", "spellings", "any name", "index", "beside a replicate number"],
)
def test_an_identifier_groups_rows_that_are_too_far_apart_to_be_copies(label):
    X, y, sample = replicates(repeats=5, scatter=0.5)
    data = prepare(label(X, sample), y + 0.1 * np.random.default_rng(1).normal(size=len(y)))
    assert_array_equal(data.groups, pd.factorize(sample)[0])
    assert data.schema.names == ("a", "b", "c")


def test_scans_that_share_a_reference_value_stay_together():
    X, y, sample = replicates(scatter=0.35)
    assert stay_together(prepare(X, y), sample)


def test_replicates_of_classes_are_grouped_but_whole_classes_are_not():
    X, y, sample = replicates()
    assert stay_together(prepare(X, y > 0), sample)
    X, _, sample = replicates(repeats=8)
    assert prepare(X, sample.astype(str), task="classification").groups is None


@given(seeds, st.sampled_from(["input", "target", "grid", "lognormal"]), st.sampled_from([0, 0.3]))
def test_independent_rows_keep_their_shuffled_folds(seed, layout, noise):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(150, 3))
    if layout == "grid":
        x = np.array(list(product(np.linspace(0, 3, 25), np.geomspace(0.01, 10, 6), [0, 1])))
    y = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] + noise * rng.normal(size=len(x))
    x, y = (np.exp(1.5 * x), np.exp(y)) if layout == "lognormal" else (x, y)
    order = np.argsort({"input": x[:, 0], "target": y}.get(layout, np.arange(len(y))))
    data = prepare(x[order], y[order])
    assert (data.groups, data.is_series, len(data.x)) == (None, False, len(y))
    assert data.sound.all()


@given(seeds, st.booleans())
def test_a_series_is_tested_on_stretches_that_training_does_not_touch(seed, counted):
    shocks = np.random.default_rng(seed).normal(size=(300, 4))
    values = lfilter([1], [1, -0.9], shocks, axis=0)
    X = pd.DataFrame(values[:, :3]).assign(**{"hour": np.arange(300)} if counted else {})
    data = prepare(X, values[:, 0] + values[:, 3])
    folds = make_folds(data, 4)
    assert_array_equal(np.concatenate([fold.test for fold in folds]), np.arange(300))
    assert all(np.abs(train[:, None] - test).min() > 1 for train, test in folds)
    assert_array_equal(holdout(data, np.arange(100), 0.2, 0).test, np.arange(80, 100))


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M"])
@pytest.mark.parametrize("order", [np.arange(120)[::-1], np.random.default_rng(0).permutation(120)])
def test_dates_order_the_rows(form, order):
    X, y = walks()
    X = X.assign(date=DAYS if form is None else DAYS.strftime(form))
    data = prepare(X.iloc[order], y[order])
    assert "order of 'date'" in fold_notices(data, None, make_folds(data, None))[0]
    assert all(order[train].max() < order[test].min() for train, test in make_folds(data, "time"))


def test_times_of_day_order_the_rows_of_one_date():
    X, y = walks()
    hours = pd.date_range("2024-03-10", periods=120, freq="h")
    X = X.assign(Date=hours.strftime("%d/%m/%Y"), Time=hours.strftime("%H.%M.%S"))
    order = np.random.default_rng(0).permutation(120)
    assert_array_equal(prepare(X.iloc[order], y[order]).dependence.time, order)


def test_dates_that_read_two_ways_cannot_order_shuffled_rows():
    X, y = walks(rows=24)
    days = [f"0{day}/0{month}/2024" for day, month in product(range(1, 5), range(1, 7))]
    with pytest.raises(ValueError, match="day or the month first"):
        prepare(X.assign(date=np.random.default_rng(0).permutation(days)), y, ordered=True)


def test_the_users_own_folds_and_groups_are_obeyed():
    X, y = walks()
    splitter = KFold(4, shuffle=True, random_state=0)
    data = prepare(X, y)
    folds = make_folds(data, splitter)
    assert [fold.test.tolist() for fold in folds] == [t.tolist() for _, t in splitter.split(X)]
    assert "errors may be too low" in fold_notices(data, splitter, folds)[1]
    assert not prepare(X, y, groups=np.arange(120)).is_series
    assert prepare(*replicates()[:2], groups=np.arange(120)).independent_rows == 120


def test_no_stretch_holds_all_of_a_class():
    X, _ = walks(rows=200)
    data = prepare(X, np.repeat(list("abcd"), 50), ordered=True)
    assert all(data.y[train].any(axis=0).all() for train, _ in make_folds(data, 4))


def test_replicates_keep_their_full_weight_among_classes():
    rng = np.random.default_rng(0)
    samples = np.arange(40).repeat(3)
    x = rng.normal(size=(40, 5))[samples] + rng.normal(0, 0.001, (120, 5))
    numbers, classes = (
        prepare(x, y[samples], groups=samples).dependence
        for y in (rng.normal(size=40), np.resize(list("abc"), 40))
    )
    assert (numbers.copies, classes.copies) == (3, 1)
    assert len(set(classes.groups)) == 40
