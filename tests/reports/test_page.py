from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from actlab.display import page
from actlab.display.style import axes_or_new, literal

from .reading import Read

names = st.text("<>&\"'/{}%=$b_1+", min_size=1)


@given(names)
def test_every_block_keeps_text_as_text(name):
    table = page.table(pd.DataFrame({name: [name]}), name)
    blocks = [name, page.note(name), page.warning(name), page.bullets([name]), page.code(name)]
    blocks += [page.facts({name: name}), page.tiles({name: name}), table]
    made = page.Page(name, name, page.section(name, page.details(name, page.row(*blocks))))
    assert [text for _, text in Read(made.fragment()).texts] == [name] * 16
    assert Read(made.document()).of("title") == [name]


@pytest.mark.parametrize("name", ["$x_$", "<b>", "=1+1", r"a\$b$", "温度", "_x"])
def test_a_plots_label_stays_text(name):
    figure = page.plot(lambda ax: ax.set_xlabel(literal(name)), name)
    assert name in Read(figure).pictures[0]


def test_a_control_character_does_not_spoil_a_picture():
    figure = page.plot(lambda ax: ax.set_xlabel(literal("a\x0bb")), "")
    assert "a b" in Read(figure).pictures[0]


def test_dense_marks_keep_the_file_small_and_no_figure_stays_open():
    before, points = plt.get_fignums(), np.random.default_rng(0).normal(size=(2, 50_000))
    assert len(page.plot(lambda ax: ax.scatter(*points, s=4), "")) < 150_000
    page.picture(plt.subplots()[1], "")
    assert plt.get_fignums() == before


def test_a_table_lines_up_decimals_and_counts_what_it_omits():
    frame = pd.DataFrame({"a": [0.2, 1.45, np.nan, 9], "b": [1e-7, -123456.7, 2, 9], "n": 2000})
    read = Read(page.table(frame, most=3))
    assert read.tables[0][1:] == [
        ["0.20", "1e−07", "2,000"],
        ["1.45", "−123,500", "2,000"],
        ["", "2", "2,000"],
    ]
    assert read.of("p") == ["1 more not shown."]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (35_532.1, "35,530"),
        (9999.7, "10,000"),
        (2.5e9, "2,500,000,000"),
        (123_457.0, "123,457"),
        (-0.00002, "−0.00002"),
        (-0.0, "0"),
        (np.inf, "inf"),
        (np.int64(1234), "1,234"),
    ],
)
def test_numbers_are_written_as_people_write_them(value, text):
    assert Read(page.tiles({"x": value})).values("x") == [text]


def test_ticks_are_written_out_with_no_factor_or_offset():
    figure = page.plot(lambda ax: ax.plot([-0.3, 0.3], [5e6, 5e6 + 4]), "")
    labels = set(Read(figure).pictures[0])
    assert {"−0.2", "0", "5,000,000", "5,000,004"} <= labels
    assert not any("e" in label for label in labels)


def test_long_ticks_do_not_overlap():
    ax = axes_or_new(Figure(figsize=(4, 3)).subplots())
    ax.plot([1e7, 1.8e7], [0, 1])
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 1
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_dates_keep_their_own_ticks():
    days = pd.date_range("2020-01-01", periods=3, freq="400D")
    figure = page.plot(lambda ax: axes_or_new(ax).plot(days, [1, 2, 3]), "")
    assert "2021-01" in Read(figure).pictures[0]


def test_a_section_with_nothing_in_it_is_left_out():
    assert page.section("Notices", page.bullets([]), None) is None
