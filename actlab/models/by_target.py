"""One model made of a committee for each target."""

from collections.abc import Sequence

import jax
import numpy as np

from actlab.stages import Branches, Chain, Dense, run


def one_per_target(chains: Sequence[Chain], columns: int) -> Chain:
    """Gather the members of each target's committee, so that their mean predicts all targets.

    A member gives 0 for the other targets, and makes up for the others' zeros on its own.

    Args:
        chains: For each target, the stages from `columns` encoded inputs to its members' outputs.
    """
    with jax.enable_x64(True):
        row = jax.ShapeDtypeStruct((1, columns), np.float64)
        counts = [len(jax.eval_shape(run, chain, row)) for chain in chains]
    targets = np.eye(len(chains))
    branches = [
        (*branch, Dense(own[None] * sum(counts) / count, np.zeros(len(own))))
        for chain, own, count in zip(chains, targets, counts, strict=True)
        for branch in _branches(chain)
    ]
    return (Branches(tuple(branches)),)


def _branches(chain: Chain) -> list[Chain]:
    *common, last = chain
    return [(*common, *each) for each in last.branches] if isinstance(last, Branches) else [chain]
