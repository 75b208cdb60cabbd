"""The steps that every fitted model is a list of."""

from actlab.stages.contract import Chain, Stage, full_precision, run
from actlab.stages.layers import (
    Activate,
    Affine,
    Branches,
    Dense,
    Distance,
    Mean,
    Shortcut,
    Softmax,
)
from actlab.stages.preprocessing import MSC, SNV, Encode, Impute, Resample, SavitzkyGolay, Unskew

__all__ = [
    "MSC",
    "SNV",
    "Activate",
    "Affine",
    "Branches",
    "Chain",
    "Dense",
    "Distance",
    "Encode",
    "Impute",
    "Mean",
    "Resample",
    "SavitzkyGolay",
    "Shortcut",
    "Softmax",
    "Stage",
    "Unskew",
    "full_precision",
    "run",
]
