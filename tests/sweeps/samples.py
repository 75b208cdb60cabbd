"""Small synthetic tables of one shape, so that the tests share their compiled programs."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

ROWS = 120
FOLDS = list(KFold(4, shuffle=True, random_state=0).split(range(ROWS)))


def inputs(rows=ROWS, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=list("abc"))


def noise(rows=ROWS, seed=0):
    return np.random.default_rng(1000 + seed).normal(size=rows)


def curved(X, seed=0):
    return (np.sin(2 * X["a"]) + 0.5 * X["b"] + 0.1 * noise(len(X), seed)).rename("yield")


def named_classes(X):
    return pd.Series(np.array(["low", "mid", "high"])[np.digitize(curved(X), [-0.5, 0.5])])


X = inputs()
Y = curved(X)
FRESH = inputs(2000, seed=1)
FRESH_Y = curved(FRESH, seed=1)
