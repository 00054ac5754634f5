"""Cases in the containers of other libraries."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import skgraphmts as sg
from skgraphmts.data._reading import read_series

DIMS = ("case", "channel", "time")


def test_data_frames_are_matched_by_their_index(rng):
    cases = [pd.DataFrame(case, ["a", "b", "c"]) for case in rng.normal(size=(20, 3, 30))]
    model = sg.make_graph_pipeline("de", "pcc", "ridge").fit(cases, np.arange(20) % 2)
    reordered = [case.iloc[rng.permutation(3)] for case in cases]
    assert_allclose(model.predict_proba(reordered), model.predict_proba(cases))
    with pytest.raises(ValueError, match=r"lacks the channels \['c'\]"):
        model.predict([case.rename(index={"c": "d"}) for case in cases])


def test_bfloat16_tensors_are_read_as_float32():
    tensor = torch.arange(24.0).reshape(2, 3, 4)
    assert_array_equal(read_series(tensor.bfloat16())[0], tensor.numpy(), strict=True)


def test_byte_strings_are_decoded():
    coords = {"channel": [b"a", b"b"], "unit": ("channel", [b"V", b"g"])}
    info = read_series(xr.DataArray(np.ones((2, 2, 5)), coords, DIMS))[1]
    assert (info.channel_names, info.units) == (("a", "b"), ("V", "g"))


def test_a_dataset_is_rejected_with_a_working_remedy(rng):
    dataset = xr.Dataset({name: (DIMS[::2], rng.normal(size=(4, 30))) for name in "ab"})
    with pytest.raises(TypeError, match=r"to_dataarray\('channel'\)"):
        sg.DETransformer().fit(dataset)
    step = sg.DETransformer().fit(dataset.to_dataarray("channel"))
    assert step.channel_names_in_.tolist() == ["a", "b"]


@pytest.mark.parametrize(("sfreq", "zone"), [(256, None), (400, None), (50, "Europe/Paris")])
def test_a_time_coordinate_gives_the_rate_of_a_table(sfreq, zone, rng):
    offsets = pd.to_timedelta(np.round(1000 * np.arange(1000) / sfreq), unit="ms")
    times, values = pd.Timestamp("2024-05-01", tz=zone) + offsets, rng.normal(size=(2, 1000))
    expected = float(sg.sliding_windows(pd.DataFrame(values.T, times), None, 100).X["sfreq"])
    assert expected == pytest.approx(sfreq, rel=1e-3)
    recording = xr.DataArray(values, {"time": times}, DIMS[1:])
    assert sg.sliding_windows(recording, None, 100).X["sfreq"] == expected
    assert read_series(recording.expand_dims("case"))[1].sfreq == expected
    assert read_series(recording.expand_dims("case").assign_coords(sfreq=sfreq))[1].sfreq == sfreq
