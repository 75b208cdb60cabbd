"""Rows of settings and results become a table with one type in each column."""

import numpy as np
import pandas as pd

from actlab.evaluation.run_tables import typed_table


def test_each_column_has_one_type_and_survives_parquet(tmp_path):
    table = typed_table(
        [
            {"seed": 0, "hidden": 8, "decay": 1, "steps": np.int32(3), "tied": True, "rate": None},
            {"seed": 1, "hidden": "8x4", "decay": 0.5},
            {"seed": 2, "hidden": None, "rmse": np.float32(0.25)},
        ]
    )
    assert list(table) == ["seed", "hidden", "decay", "steps", "tied", "rate", "rmse"]
    types = table.drop(columns="hidden").dtypes.astype(str).tolist()
    assert types == ["int64", "float64", "Int64", "boolean", "float64", "float64"]
    assert table["hidden"].dropna().tolist() == ["8", "8x4"]
    table.to_parquet(tmp_path / "runs.parquet")
    assert pd.read_parquet(tmp_path / "runs.parquet").dtypes.equals(table.dtypes)
