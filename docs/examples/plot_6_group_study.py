"""
An EEG group study
==================

Twenty simulated subjects have one label each. In the patients, two parietal electrodes share an
alpha rhythm. `skgraphmts.evaluate` tests that on unseen subjects, and scalp figures show where.
"""

import numpy as np
import xarray as xr
from matplotlib import pyplot as plt
from scipy import signal

import skgraphmts as sg

names = ["Fp1", "Fp2", "F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4", "O1", "O2"]
rng, subjects = np.random.default_rng(0), np.repeat(np.arange(20), 8)
y = np.where(subjects % 2, "patient", "control")
values = rng.normal(size=(160, len(names), 256))
alpha = signal.sosfiltfilt(signal.butter(4, (8, 13), "band", fs=128, output="sos"), values[:, 0])
values[:, [8, 10]] += ((y == "patient")[:, None] * rng.permutation(alpha))[:, None]
values *= rng.lognormal(0, 0.1, (20, len(names), 1))[subjects]
coords = {"channel": names, "sfreq": 128, "group": ("case", subjects)}
X = xr.DataArray(values, coords, ["case", "channel", "time"])

model = sg.Pipeline(
    [sg.DETransformer("eeg"), sg.PLVAdjacency(bands="eeg"), sg.GraphRidgeClassifier()]
)
result = sg.evaluate(model, X, y, n_permutations=99)
print(result)
result.plot()
plt.show()

# %%
# The most important edges, and their stability across folds.
result.importances("edges").head(3).round(3)

# %%
# One fold's importances in each band.
explanation = result.explanations[0]
sg.plotting.plot_scalp(explanation, by_band=True)
plt.show()

# %%
# Activation patterns show where the patients' power differs.
sg.plotting.plot_scalp(explanation.activation_patterns("patient"))
plt.show()
