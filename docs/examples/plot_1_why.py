"""
Which channels are coupled?
===========================

In this data every channel is white noise, and the class is only which two channels are correlated.
A network learns the pairs, and `skgraphmts.explain` identifies them.
"""

from matplotlib import pyplot as plt

from skgraphmts import explain, make_coupled_channels, make_graph_pipeline, plotting

X, y = make_coupled_channels(300, n_channels=10, n_classes=3, random_state=0)
names = ["Fp1", "Fp2", "C3", "P3", "C4", "P4", "O1", "O2", "Fz", "Cz"]
model = make_graph_pipeline("de", "pcc", "gat", validation_fraction=0.2, random_state=0)
model.fit(X[:200], y[:200])
explanation = explain(model, X[200:], y[200:], names)
print(f"Accuracy: {model.score(X[200:], y[200:]):.2f}")

# %%
# The edges, on a circle and at the electrode positions.
x_positions = [-0.3, 0.3, -0.55, -0.45, 0.55, 0.45, -0.3, 0.3, 0, 0]
y_positions = [1, 1, 0, -0.55, 0, -0.55, -1, -1, 0.5, 0]
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained")
explanation.plot("edges", ax=left)
explanation.plot("edges", ax=right, positions=list(zip(x_positions, y_positions, strict=True)))
plt.show()

# %%
# Each class depends on a different edge.
explanation.to_frame("edges", by="class").head(5).round(2)

# %%
# The channel importances and the training loss.
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
explanation.plot("channels", ax=left)
plotting.plot_history(model, ax=right)
plt.show()
