"""From one fold's networks to the nonlinear PCA of all the rows."""

from collections.abc import Callable, Sequence

import numpy as np

from actlab.chemometrics.nlpca import manifold as equations
from actlab.chemometrics.nlpca.manifold import Block, Manifold
from actlab.chemometrics.nlpca.training import Fit, Size, Training
from actlab.linear.centred import as_axes
from actlab.models.program import Program
from actlab.stages import Dense

_LANDMARKS = 500
_FILLINGS = 3  # how many times gaps are filled from the model, which is then trained again
_LEAST_NOISE = 1e-6


def finish(
    training: Training,
    sizes: Sequence[Size],
    fits: Sequence[Fit],
    z: np.ndarray,
    weights: np.ndarray,
) -> Manifold:
    """Go on training each block on all the standardised rows `z`, which may have gaps."""
    has_gaps, filled = np.isnan(z).any(), z
    manifold = _charted([fit.block for fit in fits], fits[0].z, fits[-1].z - fits[-1].z_hat)
    for _ in range(_FILLINGS if has_gaps else 1):
        filled = equations.with_gaps_filled(z, _program(equations.fill, manifold))
        residuals, earlier, fits = filled, fits, []
        for size, fit in zip(sizes, earlier, strict=True):
            fits += training.fit([training.view(residuals, weights)], size, [fit])
            residuals = residuals - fits[-1].z_hat
        manifold = _charted([fit.block for fit in fits], filled, residuals)
    return _with_standard_scores(manifold, filled, weights)


def _charted(blocks: Sequence[Block], z: np.ndarray, residuals: np.ndarray) -> Manifold:
    """Return the manifold with landmarks from `z`."""
    noise = np.asarray(max(np.mean(residuals**2), _LEAST_NOISE))
    sample = z[np.random.default_rng(0).permutation(len(z))[:_LANDMARKS]]
    uncharted = Manifold(
        tuple(blocks), np.zeros((sum(b.factors for b in blocks), len(sample))), noise
    )
    return uncharted._replace(landmarks=_program(equations.encode, uncharted)(sample).T)


def _with_standard_scores(manifold: Manifold, z: np.ndarray, weights: np.ndarray) -> Manifold:
    """Settle the scores of each linear bottleneck, which any linear map would leave as good.

    They get mean 0, variance 1 and no correlation, in order of their covariance with z. For
    linear units they are then PCA's.
    """
    scores, shares = _program(equations.encode, manifold)(z), weights / weights.sum()
    blocks, landmarks, start = [], [], 0
    for block in manifold.blocks:
        own = slice(start, start := start + block.factors)
        t, marks = scores[:, own], manifold.landmarks[own].T
        if isinstance(block.mapping[-1], Dense):
            mean = shares @ t
            variances, axes = np.linalg.eigh((t - mean).T * shares @ (t - mean))
            whiten = axes / np.sqrt(np.where(variances > 1e-12, variances, 1))
            covariance = z.T * shares @ (t - mean) @ whiten
            directions, _, turn = np.linalg.svd(covariance, full_matrices=False)
            signs = np.sign(np.sum(as_axes(directions, block.factors) * directions, axis=0))
            mix = whiten @ turn.T * signs
            to_standard, back = Dense(mix, -mean @ mix), Dense(np.linalg.inv(mix), mean)
            block = Block((*block.mapping, to_standard), (back, *block.demapping))
            marks = to_standard(marks)
        blocks.append(block)
        landmarks.append(marks.T)
    return Manifold(tuple(blocks), np.concatenate(landmarks), manifold.noise)


def _program(function: Callable, manifold: Manifold) -> Program:
    return Program(function, manifold)  # pyright: ignore[reportArgumentType]
