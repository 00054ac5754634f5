"""
Z-Time patterns, in words and on the series
===========================================

A machine has twelve sensors. Under a fault, a pressure spike comes before a burst of vibration.
Healthy runs have the same two events, in the other order.
"""

import numpy as np
from matplotlib import pyplot as plt

from skgraphmts import DSTSegmenter, ECSSelector, ZTimeClassifier, explain, plotting

rng = np.random.default_rng(0)
names = [f"sensor {i}" for i in range(12)]
names[2], names[9] = "pressure", "vibration"
X, y = 0.3 * rng.normal(size=(160, 12, 100)), np.array(["healthy", "fault"] * 80)
for case, label in zip(X, y, strict=True):
    start = rng.integers(5, 65)
    first, second = (2, 9) if label == "fault" else (9, 2)
    case[first, start : start + 8] += 3
    case[second, start + 16 : start + 24] += 3

model = ZTimeClassifier(max_features=30).fit(X[:100], y[:100])
explanation = explain(model, X[100:], channel_names=names)
print(f"Accuracy: {model.score(X[100:], y[100:]):.2f}")

# %%
# The patterns behind one prediction, and where the strongest occurs.
print(explanation.predictions[1])
explanation.patterns_of(1, top=3).round(3)

# %%
explanation.plot_pattern(1)
plt.show()

# %%
# The patterns over all cases.
explanation.plot("patterns", top=8)
plt.show()

# %%
# Channel selection finds the two sensors. DST selects in each segment separately, so it keeps
# noise channels in segments without events.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plotting.plot_elbow(ECSSelector().fit(X, y), names, ax=left)
plotting.plot_segments(DSTSegmenter(5, ECSSelector()).fit(X, y), names, ax=right)
plt.show()
