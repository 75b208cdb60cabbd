import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedKFold, TimeSeriesSplit

from actlab.data import holdout, make_folds, prepare


def dataset(rows=30, y=None, **options):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return prepare(x, noise if y is None else y, **options)


@given(st.lists(st.integers(2, 30), min_size=3, max_size=5), st.integers(2, 6), st.integers(0, 99))
def test_folds_partition_the_rows_and_share_out_each_class(sizes, count, seed):
    data = dataset(sum(sizes), np.repeat(list("abcde")[: len(sizes)], sizes))
    folds = make_folds(data, count, seed)
    assert_array_equal(np.sort(np.concatenate([fold.test for fold in folds])), data.rows)
    per_class = np.array([data.y[fold.test].sum(axis=0) for fold in folds])
    assert np.ptp(per_class, axis=0).max() <= 1
    assert np.ptp(per_class.sum(axis=1)) <= 1
    for train, test in folds:
        assert_array_equal(np.setdiff1d(data.rows, test), train)
        assert data.y[train].any(axis=0).all()


@given(st.integers(0, 99), st.booleans())
def test_no_split_separates_a_group(seed, classes):
    rng = np.random.default_rng(seed)
    groups = rng.integers(15, size=90)
    data = dataset(90, rng.choice(list("abc"), 90) if classes else None, groups=groups)
    folds = make_folds(data, 4, seed)
    series = dataset(90, groups=groups, ordered=True)
    inner = [holdout(each, folds[0].train, 0.2, seed) for each in (data, series)]
    for train, test in (*folds, *inner, *make_folds(series, "time:2"), *make_folds(series, 3)):
        assert train.size
        assert test.size
        assert not set(groups[train]) & set(groups[test])
    assert_array_equal(np.sort(np.concatenate(inner[0])), folds[0].train)
    assert np.ptp([len(fold.test) for fold in folds]) <= np.bincount(groups).max()


@pytest.mark.parametrize("samples", [30, 3000])
def test_grouped_folds_are_stratified_too(samples):
    groups = np.arange(samples).repeat(3)
    data = dataset(len(groups), groups % 6 == 0, groups=groups)
    per_class = [data.y[fold.test].sum(axis=0) for fold in make_folds(data, 5)]
    assert np.ptp(per_class, axis=0).max() <= (0 if samples == 30 else 6)


def test_only_the_seed_decides_a_regression_split():
    folds = make_folds(dataset(), 3, seed=1)
    assert_equal(folds, make_folds(dataset(y=np.arange(30.0)), 3, seed=1))
    assert not np.array_equal(folds[0].test, make_folds(dataset(), 3, seed=2)[0].test)


def test_time_folds_and_splitters_match_scikit_learn():
    labels, groups = np.arange(32) % 2, np.array(list("dcba")).repeat(8)
    plain, grouped = dataset(32, labels), dataset(32, groups=groups)
    assert_equal(make_folds(plain, "time"), list(TimeSeriesSplit(5).split(labels)))
    stratified, by_group = StratifiedKFold(3), GroupKFold(2)
    assert_equal(make_folds(plain, stratified), list(stratified.split(labels, labels)))
    assert_equal(make_folds(grouped, by_group), list(by_group.split(labels, groups=groups)))


def test_the_users_positions_are_mapped_past_dropped_rows():
    data = dataset(8, [0, np.nan, 2, 3, 4, 5, 6, 7])
    late = np.arange(8) >= 6
    for cv in ([(range(6), [6, 7])], iter([(~late, late)]), PredefinedSplit(late - 1)):
        assert_equal(make_folds(data, cv), [([0, 1, 2, 3, 4], [5, 6])])


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        (4, "3 groups"),
        ("time:3", "3 groups"),
        ("loo", "cv is 'loo'"),
        (0.2, "cv is 0.2"),
        (GroupKFold, r"GroupKFold\(\)"),
        (GroupKFold(4), "cv: GroupKFold cannot split these 30 rows"),
        ([], "no folds"),
        ([1, 2], "not a .train, test. pair"),
        ([([0, 1], [1, 2])], "trains and tests on row 1"),
        ([([0, 1], [30])], "include 30"),
        ([([0, 1], [])], "no test rows"),
        ([([0.5], [2])], "whole numbers"),
    ],
)
def test_faults_are_named(cv, message):
    with pytest.raises(ValueError, match=message):
        make_folds(dataset(groups=np.arange(30) % 3), cv)


def test_holdout_takes_its_fraction_and_leaves_rare_classes_in_training():
    data = dataset(31, ["a"] * 20 + ["b"] * 10 + ["c"])
    assert "Only one row has class 'c'" in " ".join(data.notices)
    assert_array_equal(data.y[holdout(data, data.rows, 0.3, 0).test].sum(axis=0), [6, 3, 0])
    assert_array_equal(holdout(dataset(ordered=True), np.arange(10, 20), 0.2, 0).test, [18, 19])
    assert len(holdout(data, np.arange(3), 0.01, 0).test) == 1
