from .comparison.comparing import compare_activations
from .comparison.ranking import Comparison
from .fitting import fit
from .result import SweepResult
from .sweeping import sweep

__all__ = ["Comparison", "SweepResult", "compare_activations", "fit", "sweep"]
