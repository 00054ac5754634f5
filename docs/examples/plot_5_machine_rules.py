"""
A machine fault, in rules
=========================

A pump runs cycles of a minute. A blocked filter raises the pressure while the pump delivers, and a
worn bearing adds vibration. `skgraphmts.RuleClassifier` finds both, with rules in bar and seconds.
"""

import numpy as np
import xarray as xr
from matplotlib import pyplot as plt

import skgraphmts as sg

rng, seconds = np.random.default_rng(0), np.arange(120) / 2
y = rng.choice(["healthy", "blocked filter", "worn bearing"], 360, p=[0.6, 0.2, 0.2])
is_delivering = (seconds >= 15) & (seconds < 30)
pressure = 120 + 30 * is_delivering + rng.normal(0, 2, (360, 120)) + rng.normal(0, 1, (360, 1))
pressure += np.outer(y == "blocked filter", 6 * is_delivering)
vibration = rng.normal(size=(360, 120)) * np.where(y == "worn bearing", 0.9, 0.6)[:, None]
temperature = rng.normal(60, 3, (360, 1)) + rng.normal(0, 0.2, (360, 120))
coords = {"channel": ["pressure", "vibration", "temperature"], "sfreq": 2}
coords["unit"] = "channel", ["bar", "mm/s", "°C"]
X = xr.DataArray(
    np.stack([pressure, vibration, temperature], 1), coords, ["case", "channel", "time"]
)

# %%
# The cycles are in time order, so each fold is tested with a model fitted on earlier cycles.
print(sg.evaluate(sg.RuleClassifier(4), X, y, cv=sg.SeriesKFold(3, forward=True)))

# %%
# This is the whole model.
model = sg.RuleClassifier().fit(X[:300], y[:300])
print(model)

# %%
# The rules that hold in one new cycle, and where.
explanation = sg.explain(model, X[300:])
explanation.plot_rules(int(np.argmax(explanation.predictions == "blocked filter")))
plt.show()
