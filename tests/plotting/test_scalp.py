"""Scalp topographies."""

import mne
import numpy as np
import pandas as pd
import pytest

import skgraphmts as sg

from ..conftest import make_rhythms
from ..estimators import make_data_array

NAMES = ["C3", "C4", "O1", "O2"]


def test_scalp_figures(rng):
    X, y = make_rhythms(60, rng)
    X = make_data_array(X, NAMES, sfreq=100, group=np.arange(60) // 10)
    bands = [(10, 20), (30, 45)]
    steps = [sg.DETransformer(bands), sg.PCCAdjacency(bands=bands), sg.GraphRidgeClassifier()]
    explanation = sg.explain(sg.Pipeline(steps).fit(X[:40], y[:40]), X[40:], y[40:])
    assert explanation.channel_importance_by_band.sum().idxmax() == "10-20 Hz"
    heads = sg.plotting.plot_scalp(explanation, by_band=True)
    assert [head.get_title() for head in heads] == ["10-20 Hz", "30-45 Hz"]
    for positions in (None, mne.channels.make_standard_montage("biosemi32")):
        coordinates = {
            t.get_text(): t.xy for t in sg.plotting.plot_scalp(explanation, positions).texts
        }
        assert coordinates["C3"][0] < 0 < coordinates["C4"][0]
        assert coordinates["O1"][1] < coordinates["C3"][1]
    with pytest.raises(ValueError, match=r"lacks the channels \['hip'\]"):
        sg.plotting.plot_scalp(pd.Series([1.0, 2], ["Cz", "hip"]))
