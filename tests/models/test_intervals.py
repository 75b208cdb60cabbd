import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from actlab.evaluation.intervals import half_widths, summarise_residuals

MANY = np.random.default_rng(0).standard_t(4, size=(50_000, 2))
SUMMARY = summarise_residuals(MANY)


@pytest.mark.parametrize(("count", "level", "rank"), [(9, 0.9, 9), (99, 0.07, 7), (20, 0.5, 11)])
def test_the_width_is_the_conformal_order_statistic(count, level, rank):
    residuals = np.arange(count, 0, -1.0)[:, None] * [1, -10]
    assert_array_equal(half_widths(residuals, level), [rank, 10 * rank])


@given(st.integers(20, 60), st.floats(0.05, 0.95))
def test_each_value_is_covered_by_the_others_as_often_as_promised(count, level):
    values = MANY[: count + 1, :1]
    covered = [abs(v) <= half_widths(np.delete(values, i, 0), level) for i, v in enumerate(values)]
    assert level - 1e-9 <= np.mean(covered) <= level + 1 / (count + 1)


def test_an_unsupported_level_is_infinite_and_says_why():
    with pytest.warns(UserWarning, match=r"9 held-out residuals support a level of at most 0\.9,"):
        assert np.isinf(half_widths(MANY[:9], 0.95)).all()


@pytest.mark.parametrize("level", [0, 1, 90, -0.1, np.nan])
def test_a_level_must_be_a_probability(level):
    with pytest.raises(ValueError, match="between 0 and 1"):
        half_widths(MANY, level)


@given(st.floats(0.5, 0.995))
def test_a_summary_is_never_narrower_and_barely_wider(level):
    ratio = half_widths(SUMMARY, level) / half_widths(MANY, level)
    assert len(SUMMARY) < 10_000
    assert (ratio >= 1).all()
    assert (ratio < 1.02).all()


def test_rows_that_were_never_held_out_are_dropped():
    assert_array_equal(summarise_residuals([np.nan, -1, 2]), [[-1], [2]])
