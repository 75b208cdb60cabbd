import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from actlab.data import Schema, Target, prepare

TABLE = pd.DataFrame(
    {"id": range(8), "Temp": np.arange(8.0), "salt": ["NaCl", "KCl"] * 4, 7: np.arange(8) ** 2}
)
Y = np.arange(8.0) / 3


def through_json(thing):
    return type(thing).from_dict(json.loads(json.dumps(thing.to_dict())))


@pytest.fixture
def schema():
    return through_json(prepare(TABLE, Y).schema)


def test_a_schema_survives_json(schema):
    assert schema == prepare(TABLE, Y).schema
    assert schema.names == ("Temp", "salt", "7")
    assert schema.levels == (None, ("KCl", "NaCl"), None)


@pytest.mark.parametrize(
    "row",
    [
        pd.DataFrame({7: [9], "extra": ["?"], "salt": ["KCl"], "Temp": [3.0]}),
        pd.DataFrame({"7": ["9"], " SALT ": ["KCl "], "temp": [3]}),
        TABLE.iloc[3],
        TABLE.to_numpy()[3:4],
        [3, 3.0, "KCl", 9],
        {"Temp": 3, "salt": "KCl", 7: 9},
        [{"Temp": 3, "salt": "KCl", 7: 9}],
    ],
)
def test_every_form_of_a_row_encodes_alike(schema, row):
    assert_array_equal(schema.encode(row), [[3, 0, 9]])


def test_gaps_and_unseen_categories(schema):
    new = pd.DataFrame({"Temp": ["NA", 1], "salt": ["LiCl", None], 7: pd.array([None, 2], "Int64")})
    assert_array_equal(schema.encode(new), [[np.nan, -1, np.nan], [1, np.nan, 2]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.rename(columns={"Temp": "Tmep"}), "no column named 'Temp'. Did you mean 'Tmep'"),
        (TABLE.set_axis(["TEMP", "temp", "salt", 7], axis=1), "no column named 'Temp'"),
        (TABLE.set_axis(["Temp", "Temp", "salt", 7], axis=1), "more than one column named 'Temp'"),
        (TABLE.assign(Temp=[0, 1, np.inf, 3, 4, 5, 6, 7]), "inf in row 2, column 'Temp'"),
        (TABLE.assign(Temp=[0, 1, 2, "hot", 4, 5, 6, 7]), "'hot' in row 3, column 'Temp'"),
        (np.zeros((2, 3)), "3 columns, but the model was fitted on 4"),
        (np.zeros((2, 4, 1)), "shape"),
        ([[1, 2], [3]], "differ in length"),
        (None, "NoneType"),
    ],
)
def test_faults_are_named(schema, table, message):
    with pytest.raises(ValueError, match=message):
        schema.encode(table)


def test_arrays_are_matched_by_position_and_not_copied():
    x = np.random.default_rng(0).normal(size=(8, 3))
    schema = prepare(x, Y).schema
    assert schema.encode(x) is x
    assert_array_equal(schema.encode(x[0]), x[:1])
    assert_array_equal(schema.encode(pd.DataFrame(x, columns=list("abc"))), x)
    assert_array_equal(Schema(("a",), (None,)).encode(x[:, 0]), x[:, :1])
    with pytest.raises(ValueError, match="inf in row 0, column 'x1'"):
        schema.encode(np.array([0, -np.inf, 0]))
    x[:, 1] = 4.0
    assert_array_equal(prepare(x, Y).schema.encode(x), x[:, [0, 2]])


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a", "c", "a"] * 2),
        np.array([True, False] * 4),
        np.array([10, 2] * 4, dtype=np.int8),
        np.array([0.1, 0.7] * 4, dtype=np.float32),
        np.array(["1", "0"] * 4),
        np.array([1, "other", "none", "other"] * 2, dtype=object),
    ],
)
def test_classes_keep_their_type(labels):
    data = prepare(TABLE, labels)
    target = through_json(data.target)
    assert isinstance(target, Target)
    assert target.classes.dtype == labels.dtype
    assert_array_equal(target.classes[data.y.argmax(axis=1)], labels)
    assert_array_equal(target.encode(labels), data.y)


def test_new_targets_are_checked():
    target = prepare(TABLE, ["a", "b"] * 4).target
    assert_array_equal(target.encode(["b", None]), [[0, 1], [np.nan, np.nan]])
    with pytest.raises(ValueError, match="row 1"):
        target.encode(["a", "z"])
    both = pd.DataFrame({"p": Y, "q": -Y})
    assert_array_equal(prepare(TABLE, both).target.encode(both[["q", "p"]]), both)


def test_an_accent_matches_however_it_was_encoded():
    schema = Schema(("caf\u00e9",), (("noir", "th\u00e9"),))
    assert schema.encode({"cafe\u0301": ["the\u0301", "noir"]}).tolist() == [[1], [0]]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
def test_codes_for_missing_become_gaps_in_their_own_columns(dtype):
    schema = through_json(Schema(("a", "b"), (None, None), missing=((-999.9, -1.0), ())))
    x = np.array([[-999.9, -1], [-1, 2], [3, 4]], dtype)
    assert_array_equal(schema.encode(x), [[np.nan, -1], [np.nan, 2], [3, 4]])
    assert x[1, 0] == -1
    target = through_json(Target("regression", ("y",), missing=((-999.9,),)))
    assert_array_equal(target.encode(x[:, 0]), [[np.nan], [-1], [3]])
