from .identification import identify
from .logs import from_table
from .model import DynamicModel
from .prediction import DivergenceError
from .verdict import Verdict

__all__ = ["DivergenceError", "DynamicModel", "Verdict", "from_table", "identify"]
