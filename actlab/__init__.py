"""Find the best small neural network for a table, and learn whether it beats a linear model."""

import gc

import lazy_loader

# The names in __init__.pyi load on first use, so that `actlab --help` need not wait for JAX.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    """Import a name with the garbage collector paused, which takes a fifth off the wait."""
    if name not in __all__ or not gc.isenabled() or gc.get_freeze_count():
        return _load(name)
    gc.disable()
    try:
        return globals().setdefault(name, _load(name))
    finally:
        gc.freeze()
        gc.unfreeze()  # the new objects now count as old, without having been looked through
        gc.enable()
