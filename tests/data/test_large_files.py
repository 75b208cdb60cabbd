"""The short cut through a large file gives what the long way gives."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from actlab.io.reading import bulk
from actlab.io.reading.options import ReadOptions
from actlab.io.tables import read_table

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "sample": [f"{n:04}" for n in range(300)],
        "site": RNG.choice(["north", "None", "Évora, south"], 300),
        "x": RNG.normal(size=300),
        "count": RNG.integers(0, 5000, 300),
    }
)
TEXT = TABLE.to_csv(index=False)


def in_the_middle(row):
    return TEXT.replace("\n0150,", f"\n{row}\n0150,")


def outcome(path, options):
    try:
        table = read_table(path, **options)
    except ValueError as error:
        return pd.DataFrame(), str(error)
    return table, table.attrs["notices"]


@pytest.mark.parametrize(
    ("content", "options", "is_short"),
    [
        (TEXT, {}, True),
        (TEXT.replace("\n", ",\r\n"), {}, True),
        ("Run 7\n" + TEXT + "\nPrinted by LIMS\n", {}, True),
        (TEXT + f"Total,,{TABLE.x.sum()},{TABLE['count'].sum()}\n", {}, True),
        (TABLE.to_csv(index=False, sep=";", decimal=","), {}, True),
        (TABLE.to_csv(index=False, header=False), {}, True),
        (TEXT, {"text_columns": "count"}, True),
        (in_the_middle("9,a,NA,2.5"), {}, True),
        (in_the_middle("9,a,-200,1\n9,a,2,lost"), {"missing": [-200, "lost"]}, True),
        (in_the_middle("9,a,<0.05,2"), {}, False),
        (in_the_middle('9,a,0.5,"1,200"'), {}, False),
        (in_the_middle('9,"two\nlines",0.5,2'), {}, None),
        (in_the_middle("9,a,0.5"), {}, False),
        (in_the_middle(",,,"), {}, False),
        (in_the_middle("# lamp changed"), {}, False),
        (in_the_middle("sample,site,x,count"), {}, False),
        (TEXT.encode("cp1252"), {}, False),
        (TEXT.encode("utf-16"), {}, False),
        (TEXT, {"first_row": 100}, False),
        (TEXT, {"last_row": 100}, False),
    ],
    ids=lambda _: "",
)
def test_both_ways_agree(tmp_path, monkeypatch, content, options, is_short):
    path = tmp_path / "large.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    expected, said = outcome(path, options)
    monkeypatch.setattr(bulk, "END_BYTES", 1000)
    sheet = bulk.read_large(path, ReadOptions.of(**options), lambda _: set())
    assert is_short in (None, sheet is not None)
    table, says = outcome(path, options)
    assert_frame_equal(table, expected, check_exact=True)
    assert says == said
    if len(table):
        table.iloc[0, 2] = 0.0  # the result is the user's to change
