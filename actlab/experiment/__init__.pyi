from .record import Record, compare_runs, open_run
from .repeating import save_sweep
from .running import read_config, run

__all__ = ["Record", "compare_runs", "open_run", "read_config", "run", "save_sweep"]
