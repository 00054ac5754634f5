"""
Remaining life, with intervals
==============================

Engines run hotter and vibrate more as they wear. `skgraphmts.AutoGraphRegressor` predicts the
remaining cycles from the last 30, with a prediction interval and the contribution of each sensor.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

import skgraphmts as sg

rng = np.random.default_rng(0)


def simulate_engine():
    """Return the log of one engine, with a row for each cycle until it fails."""
    life = np.arange(rng.integers(200, 320))[::-1]
    wear = np.exp(-life / 70)
    sensors = {
        "temperature": rng.normal(640 + 6 * wear + rng.normal(0, 0.3), 1),
        "vibration": rng.normal(0, 1 + wear),
        "fuel flow": rng.normal(520, 2, len(life)),
    }
    return pd.DataFrame(sensors | {"life": life.clip(0, 150)})


# %%
# The target is an integer, so ``task`` must be passed. Each engine is a group.
X, y, *_ = sg.sliding_windows(
    [simulate_engine() for _ in range(15)], "life", 30, 15, task="regression"
)
model = sg.AutoGraphRegressor().fit(X, y)
print(f"R² on held-out engines: {model.cv_score_:.2f}")

# %%
# A new engine, with the 90% interval of each prediction.
log = simulate_engine()
sg.plotting.plot_events(sg.label_recording(model, log, 30, 5), log)

# %%
# How many cycles each sensor adds to the prediction, below and above the mean life.
windows = sg.sliding_windows(log, "life", 30, 5, task="regression")
print(sg.explain(model, windows.X).to_frame(by="class").round())
plt.show()
