"""
From recordings to a score and a timeline
=========================================

Eight simulated subjects close their eyes periodically, which raises a 10 Hz rhythm at the back of
the head. The recordings have power-line noise and dropouts.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from sklearn.model_selection import cross_val_score

import skgraphmts as sg

rng, sfreq, names = np.random.default_rng(0), 128, ["Fz", "Cz", "O1", "O2"]
seconds = np.arange(40 * sfreq) / sfreq
eyes = np.where(seconds // 10 % 2, "closed", "open")
recordings = {}
for subject in range(8):
    values = rng.normal(size=(4, len(seconds))) + 2 * np.sin(2 * np.pi * 50 * seconds)
    values[2:] += 0.6 * (eyes == "closed") * np.sin(2 * np.pi * rng.uniform(9, 11) * seconds)
    values[rng.random(values.shape) < 0.01] = np.nan
    recordings[f"subject {subject}"] = pd.DataFrame(values.T * 1e-6, columns=names)

# %%
# Windows of two seconds overlap by half. Each recording is a group, so no subject is in both the
# training and the test set.
X, y, groups, *_ = sg.sliding_windows(recordings, [eyes] * 8, 2 * sfreq, step=sfreq, sfreq=sfreq)
preprocessing = [sg.GapInterpolator(), sg.BandpassFilter(1, 40, notch=50)]
graphs = [sg.DETransformer("eeg"), sg.PCCAdjacency()]
model = sg.Pipeline([*preprocessing, *graphs, sg.GraphRidgeClassifier()])
print(cross_val_score(model, X, y, cv=sg.SeriesKFold(4)).round(2))

# %%
# Explain the model on two subjects that it has not seen.
is_test = np.isin(groups, ["subject 6", "subject 7"])
model.fit(X[~is_test], y[~is_test])
explanation = sg.explain(model, X[is_test], y[is_test])
_, (left, right) = plt.subplots(1, 2, figsize=(9, 2.8), layout="constrained")
explanation.plot("channels", ax=left)
explanation.plot("bands", ax=right)
plt.show()

# %%
# Label the whole recording of one of them, after removing three seconds. Short dropouts are
# interpolated, but that gap stays unlabelled.
recording = recordings["subject 7"].mask(pd.Series((seconds > 23) & (seconds < 26)))
events = sg.label_recording(model, recording, 2 * sfreq, step=sfreq // 2, sfreq=sfreq)
print(events.round(2))
sg.plotting.plot_events(events, recording)
plt.show()
