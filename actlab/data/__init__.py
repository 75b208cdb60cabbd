"""From a user's table to the arrays that models are trained on."""

from actlab.data.dataset import Dataset
from actlab.data.examples import EXAMPLES, load_example
from actlab.data.preparation import prepare
from actlab.data.preprocessing import Preprocessing, fit_all
from actlab.data.scaling import autoscale
from actlab.data.schema import Schema, Target
from actlab.data.spectra import looks_like_spectra
from actlab.data.split_notices import fold_notices
from actlab.data.splits import Fold, holdout, implied_order, make_folds
from actlab.io.tables import read_table, select_columns

__all__ = [
    "EXAMPLES",
    "Dataset",
    "Fold",
    "Preprocessing",
    "Schema",
    "Target",
    "autoscale",
    "fit_all",
    "fold_notices",
    "holdout",
    "implied_order",
    "load_example",
    "looks_like_spectra",
    "make_folds",
    "prepare",
    "read_table",
    "select_columns",
]
