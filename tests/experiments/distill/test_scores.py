"""The resolution of a test set, and the table of the recorded tries."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from distlearn.experiments.distill.scores import pilot_scores, resolution
from distlearn.experiments.recorded import load_recorded


@pytest.mark.parametrize(("a", "b", "images"), [(80, 97, 30), (45, 45, 7), (0, 50, 1)])
def test_the_resolution_is_two_deviations_of_the_exact_difference(a, b, images):
    right = np.arange(images + 1)
    chance = np.outer(*(binom.pmf(right, images, score / 100) for score in (a, b)))
    difference = 100 * np.subtract.outer(right, right) / images
    deviation = np.sqrt(np.sum(chance * (difference - (a - b)) ** 2))
    assert resolution(a, b, images=images) == pytest.approx(2 * deviation)


def test_one_accuracy_stands_for_both_and_keeps_its_labels():
    scores = pd.Series({"low": 30.0, "high": 90.0})
    assert resolution(scores).to_dict() == {
        name: resolution(score, score) for name, score in scores.items()
    }


@pytest.mark.parametrize("score", [-1, 101, np.nan, np.array([50, 120])])
def test_what_is_no_percentage_is_refused(score):
    with pytest.raises(ValueError, match="between 0 and 100"):
        resolution(50, score)


def test_the_shares_of_a_table_are_not_taken_for_percent():
    with pytest.raises(ValueError, match="no shares"):
        resolution(load_recorded("paper/distill-pair").table["accuracy"])


def test_each_entry_is_the_mean_of_its_own_try():
    scores = pilot_scores("distill-pair", weights=[3.0, 1], steps=[0.1])
    assert scores.columns.tolist() == [0.1, 1, 3]
    assert scores.count(axis=1).tolist() == [2, 2, 1]
    for label, value, folder, method in [
        ("distillation, λ", 1, "weight-1", "distillation"),
        ("sharpened, λ", 3, "weight-3", "sharpened"),
        ("one-bit D-SGD, c", 0.1, "step-0.1", "rare gossip"),
    ]:
        rows = load_recorded(f"pilot/{folder}/distill-pair").table.itertuples()
        ends = [
            row.accuracy for row in rows if (row.method, row.epoch) == (method, 610)
        ]
        assert scores.loc[label, value] == pytest.approx(100 * np.mean(ends))


def test_a_try_with_other_settings_is_refused():
    with pytest.raises(ValueError, match="weight-1/distill-pair was not made with"):
        pilot_scores("distill-pair", weights=[1], steps=[], models=["resnet14"])
