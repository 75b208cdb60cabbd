"""Find the best small neural network for a table, and learn whether it beats a linear model."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `actlab --help` need not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
