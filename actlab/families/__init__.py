"""The kinds of network that `network=` chooses between, and the contract for a kind of your own."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `actlab --help` need not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
