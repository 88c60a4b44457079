"""Comparing the accuracies in Part II's tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from distlearn._checks import positive_integer
from distlearn.experiments.distill.plots import final
from distlearn.experiments.recorded import load_recorded


def resolution(a: Any, b: Any = None, *, images: int = 10_000) -> Any:
    """Twice the standard error of the difference of two independent accuracies.

    That is ``2 * sqrt((a * (100 - a) + b * (100 - b)) / images)``, in points.

    Parameters
    ----------
    a, b : float, array or pandas.Series
        Accuracies in percent, of shapes that broadcast. By default `b` is `a`.
        If none is above 1 they are taken for shares, and refused.
    images : int
        The images behind each accuracy.

    Examples
    --------
    >>> float(resolution(50, images=200))
    10.0
    """
    pair = (a, a if b is None else b)
    scores = np.concatenate([np.ravel(score) for score in pair])
    if not (scores.min() >= 0 and 1 < scores.max() <= 100):
        raise ValueError(
            f"accuracies must be percent between 0 and 100, and no shares; got {pair}"
        )
    variance = sum(np.multiply(score, np.subtract(100, score)) for score in pair)
    return 2 * np.sqrt(variance / positive_integer(images, "images"))


def pilot_scores(
    experiment: str, *, weights: Sequence[float], steps: Sequence[float], **common: Any
) -> pd.DataFrame:
    """The held-out accuracy of the recorded tries that chose an experiment's rates.

    Parameters
    ----------
    experiment : str
        ``"distill-devices"`` or ``"distill-pair"``.
    weights, steps : sequence of float
        The values of λ for both kinds of distillation, and of c for one-bit D-SGD.
    **common
        Settings that every try must have had.

    Returns
    -------
    pandas.DataFrame
        A row for each of the three methods, and a column for each value. An entry is
        the final mean over devices and seeds, in percent, or NaN if it was not tried.

    Examples
    --------
    >>> pilot_scores("distill-devices", weights=[0.3, 1], steps=[0.1]).shape
    (3, 3)
    """
    scores = {}
    for method, label, folder, setting, values in [
        ("distillation", "distillation, λ", "weight", "weight", weights),
        ("sharpened", "sharpened, λ", "weight", "weight", weights),
        ("rare gossip", "one-bit D-SGD, c", "step", "consensus_step", steps),
    ]:
        for value in values:
            name = f"pilot/{folder}-{value:g}/{experiment}"
            table, record = load_recorded(name)
            wanted = common | {"validate": True, setting: value}
            if method == "sharpened":
                wanted["sharpened_weight"] = None  # which leaves it to `weight`
            if any(record["settings"].get(key) != wanted[key] for key in wanted):
                raise ValueError(f"{name} was not made with the settings {wanted}")
            rows = final(table[table["method"] == method])
            scores[label, value] = 100 * rows["accuracy"].mean()
    return pd.Series(scores).unstack(sort=False).sort_index(axis=1)
