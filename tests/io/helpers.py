"""Helpers for the tests of tables and recordings."""

import mne
import numpy as np
import pytest


def get_column_diagnostics(function, *args, **kwargs):
    """Return the error message about ambiguous columns, and the arguments that it suggests."""
    with pytest.raises(ValueError, match="Pass these arguments") as caught:
        function(*args, **kwargs)
    message = str(caught.value)
    return message, eval(f"dict({message.splitlines()[-1]})")


def make_raw(n=1000, sfreq=100, seed=0, first_samp=0):
    info = mne.create_info(["C3", "STI", "C4", "EOG"], sfreq, ["eeg", "stim", "eeg", "eog"])
    values = np.random.default_rng(seed).normal(size=(4, n))
    return mne.io.RawArray(values, info, first_samp, verbose=False)
