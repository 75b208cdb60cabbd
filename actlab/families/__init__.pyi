from .contract import Context, Family, Training
from .grid import Configuration
from .options import Axis

__all__ = ["Axis", "Configuration", "Context", "Family", "Training"]
