"""
Choosing node features and edges
================================

Look at the data before searching the variants, as Figures 2 to 7 of Yang et al. (2025) do.
BasicMotions has four activities, recorded by a smart watch at 10 Hz.
"""

from matplotlib import pyplot as plt

import skgraphmts as sg
from skgraphmts import plotting

X, y, X_test, y_test = sg.load_dataset("BasicMotions")
names = ["acc x", "acc y", "acc z", "gyro x", "gyro y", "gyro z"]

# %%
# The classes differ in their spectra, which suggests DE or PSD nodes.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
plotting.plot_series(X[10], names, sfreq=10, ax=left).set_title(y[10])
plotting.plot_spectra(X, y, sfreq=10, ax=right)
plt.show()

# %%
# With those features, the classes form clusters. Raw values depend on the phase of each movement.
steps = {"Raw": sg.RawTransformer(), "DE": sg.DETransformer(), "PSD": sg.PSDTransformer(log=True)}
_, panels = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
for ax, (title, step) in zip(panels, steps.items(), strict=True):
    plotting.plot_embedding(step.fit_transform(X), y, ax=ax).set_title(title)
plt.show()

# %%
# The four edge types for one case. Adaptive edges exist only once a network has learned them.
model = sg.make_graph_pipeline("de", "adaptive", "gcn", sfreq=10, random_state=0).fit(X, y)
case = X[10:11]
edges = {
    "Complete": sg.CompleteAdjacency().fit_transform(case),
    "PCC": sg.PCCAdjacency().fit_transform(case),
    "MI": sg.MIAdjacency().fit_transform(case),
    "Adaptive": sg.explain(model, case).learned_adjacency,
}
plotting.plot_adjacency(edges, names)
plt.show()

# %%
# The importance of each band in the network, and of each view and frequency in
# `skgraphmts.AutoGraphClassifier`.
auto = sg.explain(sg.AutoGraphClassifier().fit(X, y), X_test, y_test, sfreq=10)
_, panels = plt.subplots(1, 3, figsize=(11, 3), layout="constrained")
sg.explain(model, X_test, y_test).plot("bands", ax=panels[0])
auto.plot("views", ax=panels[1])
auto.plot("bands", ax=panels[2])
plt.show()
