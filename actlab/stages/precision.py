"""Keep GPUs from rounding float32 products to TF32, which has three digits."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def full_precision() -> Iterator[None]:
    """Apply to the products traced in a block or a decorated function, in this thread alone."""
    with jax.default_matmul_precision("highest"):
        yield
