import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlab.phrases import written


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (35_528.4, 3, "35,500"),
        (-1_234_567, 4, "-1,235,000"),
        (0.18834, 4, "0.1883"),
        (2e-5, 4, "0.00002"),
        (999.99, 4, "1,000"),
        (-0.0, 4, "0"),
        (9.9e37, 4, "9.9e+37"),
        (float("nan"), 4, "nan"),
    ],
)
def test_numbers_are_written_as_people_do(value, digits, text):
    assert written(value, digits) == text


@given(st.floats(-1e15, 1e15))
def test_a_written_number_keeps_its_digits(value):
    assert float(written(value).replace(",", "")) == float(f"{value:.4g}")
