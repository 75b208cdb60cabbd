"""Fit Kramer's nonlinear PCA: choose its size on folds, and finish it on all the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from actlab import activations
from actlab.activations import ActivationLike
from actlab.checks import as_list, is_auto, real_number, seed_list, whole_number
from actlab.chemometrics.nlpca import manifold as equations
from actlab.chemometrics.nlpca.manifold import FactorBlock, Manifold, compiled
from actlab.chemometrics.nlpca.model import NLPCA
from actlab.chemometrics.nlpca.monitoring import squared_errors, summarise
from actlab.chemometrics.nlpca.sizes import FactorSearch
from actlab.chemometrics.nlpca.training import BlockFit, BlockSize, BlockTrainer
from actlab.chemometrics.sampling import folds_for_choosing
from actlab.data import Dataset, fold_notices, implied_order, prepare
from actlab.data.scaling import Scaling, varies
from actlab.engine import DeviceLike
from actlab.engine.opening import open_engine
from actlab.io.cells import is_numeric
from actlab.io.columns import as_table, column_names
from actlab.linear.centred import as_axes
from actlab.notices import Notice
from actlab.phrases import counted, listed
from actlab.stages import Dense

MOST_FACTORS = 50
MOST_UNITS = 200
MOST_STARTS = 100

_PENALTIES = (0.01, 1.0, 100.0, 10_000.0)
_LINEAR = Notice(
    "linear_pca",
    "No network beat linear PCA on held-out rows, so PCA is used. For a network anyway, give "
    "hidden.",
)
_LANDMARKS = 500  # training rows from which the search for a gap may start
_FILLINGS = 3  # how many times gaps are filled from the model, which is then trained again
_LEAST_NOISE = 1e-6  # so that the search for a gap stays well posed on exact data
# Nonlinear PCA leaves out categories, keeps constant columns and fills its own gaps.
_NOT_FOR_NLPCA = (
    "categories",
    "rare_categories",
    "missing_categories",
    "missing_numbers",
    "left_out_constant",
)


def fit_nlpca(
    X: Any,
    factors: Any = 1,
    *,
    hidden: Any = "auto",
    sequential: bool = False,
    activation: ActivationLike = "tanh",
    bottleneck: ActivationLike = "linear",
    weight_decay: Any = "auto",
    scale: bool = True,
    starts: int = 3,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    keep_gross_errors: bool = False,
    seed: int = 0,
    dtype: Any = "float32",
    device: DeviceLike = None,
    store: str | PathLike[str] | None = None,
) -> NLPCA:
    """Fit the autoassociative network of Kramer (1991), whose bottleneck holds the scores.

    `actlab.fit` and `actlab.sweep` document the arguments that are not listed here.

    Args:
        X: Measurements, one row per sample. It may have gaps.
        factors: The units in the bottleneck, or a list to choose from by cross-validation.
        hidden: The units in the mapping layer and in the demapping layer, or a list to choose
            from. 0 is linear PCA. "auto" tries that and three sizes.
        sequential: Fit one factor at a time, each to what the earlier ones left.
        activation: That of the mapping and demapping layers.
        bottleneck: "linear", or a sigmoidal function such as "tanh" for bounded scores.
        weight_decay: λ on the weights into those layers, which straightens the model, or a list
            to choose from. "auto" is [0.01, 1, 100, 10000].
        scale: Give each column variance 1. False keeps their proportions, as spectra need.
        starts: How many times each network is trained. The best fit is kept.
        store: A file that keeps each fit as it finishes. A later call trains only what it lacks.

    Example:
        >>> import numpy as np
        >>> angle = np.linspace(0, 4, 100)
        >>> X = np.column_stack([np.cos(angle), np.sin(angle)])
        >>> fit_nlpca(X, factors=1, hidden=6).transform(X).shape
        (100, 1)
    """
    counts = _whole_numbers(factors, "factors", 1, MOST_FACTORS)
    if sequential and len(counts) > 1:
        raise ValueError(
            "Sequential factors are nested, so give factors one number, the most that you would "
            "use. The model's selection shows what each adds."
        )
    per_block = [1] if sequential else counts
    units = {count: _hidden_sizes(hidden, count) for count in per_block}
    penalties = _PENALTIES if is_auto(weight_decay) else _penalties(weight_decay)
    trainer = BlockTrainer(
        open_engine(dtype, device, store=store),
        activations.get(activation),
        activations.get(bottleneck),
        width=max(max(*sizes, count) for count, sizes in units.items()),
        starts=whole_number(starts, "starts", most=MOST_STARTS),
        seed=seed_list(1, seed)[0],
    )
    data = _read_measurements(
        X,
        groups=groups,
        sample_weight=sample_weight,
        ordered=implied_order(cv),
        keep_gross_errors=keep_gross_errors,
    )
    used = varies(data.x)
    if counts[-1] >= (columns := int(used.sum())):
        raise ValueError(
            f"X has {counted(columns, 'numeric column')} that varies, and factors must be fewer, "
            f"not {counts[-1]}. Ask for fewer factors, or give more columns."
        )

    scaling_of = partial(Scaling.fit, used=used, each=scale)
    sample, folds = folds_for_choosing(data, cv, seed)
    search = FactorSearch(sample, folds, scaling_of, trainer)
    for _ in range(counts[0] if sequential else 1):
        search.add_block(per_block, units, penalties)

    weights, sizes = data.weights_of(), [trial.size for trial in search.chosen]
    scaling = scaling_of(data.x, weights)
    manifold = _finish(trainer, sizes, search.best_fold(), scaling.standardise(data.x), weights)
    spe = squared_errors(search.held_out_residuals(), len(manifold.landmarks)).sum(axis=1)
    notices = (*data.notices, *fold_notices(sample, cv, folds))
    if is_auto(hidden) and not any(size.hidden for size in sizes):
        notices += (_LINEAR,)
    return NLPCA(data.schema, scaling, manifold, pd.DataFrame(search.rows), summarise(spe), notices)


def _hidden_sizes(hidden: Any, factors: int) -> list[int]:
    if is_auto(hidden):
        return [0, factors + 3, factors + 7, 2 * factors + 14]
    sizes = _whole_numbers(hidden, "hidden", 0, MOST_UNITS)
    if narrow := [size for size in sizes if 0 < size < factors]:
        raise ValueError(
            f"hidden={narrow[0]} would be narrower than the bottleneck of {factors} factors. "
            "Use more units than factors."
        )
    return sizes


def _whole_numbers(values: Any, name: str, least: int, most: int) -> list[int]:
    return sorted({whole_number(value, name, least, most) for value in as_list(values, name)})


def _penalties(values: Any) -> Sequence[float]:
    checked = partial(real_number, name="weight_decay", zero=True, also='"auto" or ')
    return sorted(set(map(checked, as_list(values, "weight_decay"))))


def _finish(
    trainer: BlockTrainer,
    sizes: Sequence[BlockSize],
    fits: Sequence[BlockFit],
    z: np.ndarray,
    weights: np.ndarray,
) -> Manifold:
    """Go on training each block on all the standardised rows `z`, which may have gaps."""
    has_gaps, filled = np.isnan(z).any(), z
    manifold = _with_landmarks([fit.block for fit in fits], fits[0].z, fits[-1].z - fits[-1].z_hat)
    for _ in range(_FILLINGS if has_gaps else 1):
        filled = equations.with_gaps_filled(z, compiled(equations.fill, manifold))
        residuals, earlier, fits = filled, fits, []
        for size, fit in zip(sizes, earlier, strict=True):
            fits += trainer.fit([trainer.view(residuals, weights)], size, [fit])
            residuals = residuals - fits[-1].z_hat
        manifold = _with_landmarks([fit.block for fit in fits], filled, residuals)
    return _with_standard_scores(manifold, filled, weights)


def _with_landmarks(
    blocks: Sequence[FactorBlock], z: np.ndarray, residuals: np.ndarray
) -> Manifold:
    """Join the blocks into a manifold, with landmarks from some rows of `z`."""
    noise = np.asarray(max(np.mean(residuals**2), _LEAST_NOISE))
    sample = z[np.random.default_rng(0).permutation(len(z))[:_LANDMARKS]]
    bare = Manifold(tuple(blocks), np.zeros((sum(b.factors for b in blocks), len(sample))), noise)
    return bare._replace(landmarks=compiled(equations.encode, bare)(sample).T)


def _with_standard_scores(manifold: Manifold, z: np.ndarray, weights: np.ndarray) -> Manifold:
    """Settle the scores of each linear bottleneck, which any linear map would leave as good.

    They get mean 0, variance 1 and no correlation, in order of their covariance with z. For
    linear units they are then PCA's.
    """
    scores, shares = compiled(equations.encode, manifold)(z), weights / weights.sum()
    blocks, landmarks, start = [], [], 0
    for block in manifold.blocks:
        own = slice(start, start + block.factors)
        start = own.stop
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
            block = FactorBlock((*block.mapping, to_standard), (back, *block.demapping))
            marks = to_standard(marks)
        blocks.append(block)
        landmarks.append(marks.T)
    return Manifold(tuple(blocks), np.concatenate(landmarks), manifold.noise)


def _read_measurements(X: Any, **options: Any) -> Dataset:
    """Encode the numeric columns of `X`, with NaN for gaps. The options are those of `prepare`.

    Constant columns are kept, so that a reconstruction has the shape of the table.
    """
    data, (table, _) = prepare(X, **options), as_table(X, "X")
    table = table.iloc[data.rows].set_axis(column_names(table), axis=1)
    old = data.schema
    found = dict(compress(zip(old.names, data.x.T, strict=True), old.numeric))
    left_out = next((n.columns for n in data.notices if n.code == "left_out_constant"), ())
    constant = [name for name in left_out if is_numeric(table[name].dtype)]
    found |= {name: table[name].to_numpy(float, na_value=np.nan) for name in constant}
    names = tuple(name for name in old.given if name in found)
    x = np.column_stack([np.empty((len(table), 0)), *(found[name] for name in names)])
    codes, units = (dict(zip(old.names, each, strict=False)) for each in (old.missing, old.units))
    schema = replace(
        old,
        names=names,
        levels=(None,) * len(names),
        missing=tuple(codes.get(name, ()) for name in names) if codes else (),
        units=tuple(units.get(name, "") for name in names),
    )

    notices = [notice for notice in data.notices if notice.code not in _NOT_FOR_NLPCA]
    if constant:
        sentence = f"Constant, so neither modelled nor monitored: {listed(constant)}."
        notices.append(Notice("constant_columns", sentence, columns=constant))
    if labels := [name for name in (*old.names, *left_out) if name not in found]:
        sentence = f"Left out as not numeric: {listed(labels)}."
        notices.append(Notice("left_out_labels", sentence, columns=labels))
    if gaps := int(np.isnan(x).sum()):
        sentence = f"{counted(gaps, 'missing value')}: filled in by the model as it trains."
        notices.append(Notice("missing_numbers", sentence))
    return replace(data, x=x, schema=schema, notices=tuple(notices))
