"""Identify dynamic systems from recorded inputs and outputs, and simulate them."""

from actlab.dynamics.identification import identify
from actlab.dynamics.logs import from_table
from actlab.dynamics.model import DynamicModel
from actlab.dynamics.prediction import DivergenceError
from actlab.dynamics.verdict import Verdict

__all__ = ["DivergenceError", "DynamicModel", "Verdict", "from_table", "identify"]
