"""Find the best small neural network for a table, and learn whether it beats a linear model."""

import lazy_loader

from actlab.garbage import collector_paused as _collector_paused

# The names in __init__.pyi load on first use, so that `actlab --help` need not wait for JAX.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name not in __all__:
        return _load(name)  # which raises the error
    with _collector_paused():
        return globals().setdefault(name, _load(name))
