"""The field tasks: public recordings of sensors and of EEG and EMG, with their splits and score.

``--data`` is a directory with a file ``NAME.npz`` for each dataset; docs/field.md describes them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold

TASKS = {
    "sensors": [
        "TennesseeEastman",
        "HydraulicPump",
        "RobotFailuresLP5",
        "ShoulderWatch",
        "DaphnetFreezing",
        "CharacterTrajectoriesHalf",
    ],
    "within": ["SSVEPExo", "PhysionetMI", "MuseP300", "MyoGestures"],
    "across": ["SSVEPExo", "PhysionetMI", "MentalArithmetic", "Alcoholism", "MyoGestures"],
    # Sensor datasets that had no influence on the choice of views.
    "additional": ["MovementAAL", "CWRUBearings", "EOGEyeWriting", "SisFallTypes", "SHREC17Hand"],
}


@dataclass
class Subset:
    """The training or test cases of one split, with their metadata."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    sfreq: float | None
    channel_names: np.ndarray | None

    def to_xarray(self):
        coords = {"sfreq": self.sfreq, "channel": self.channel_names}
        coords["group"] = None if self.groups is None else ("case", self.groups)
        provided = {key: value for key, value in coords.items() if value is not None}
        return xr.DataArray(self.X, provided, ["case", "channel", "time"])


def _split_within_subjects(y, subjects, sessions):
    """Split up to ten subjects each by last session or, with one session, into three folds."""
    for subject in np.unique(subjects)[:10]:
        indices = np.flatnonzero(subjects == subject)
        is_test = sessions[indices] == np.unique(sessions[indices])[-1]
        pairs = (
            StratifiedKFold(3).split(indices, y[indices])
            if is_test.all()
            else [(~is_test, is_test)]
        )
        for train, test in pairs:
            yield indices[train], indices[test]


def read_task(directory, task_group, name):
    """Return the (train, test) pairs of `Subset`."""
    file = dict(np.load(Path(directory) / f"{name}.npz"))
    metadata = float(file["sfreq"]) if "sfreq" in file else None, file.get("channel_names")
    if task_group in ("sensors", "additional"):
        keys = [[f"{key}_{side}" for key in ("X", "y", "groups")] for side in ("train", "test")]
        return [[Subset(*map(file.get, side_keys), *metadata) for side_keys in keys]]
    X, y, subjects = (
        file["X"].astype(np.float32) * np.float32(file["scale"]),
        file["y"],
        file["groups"],
    )
    if task_group == "across":
        splits = GroupKFold(3).split(X, y, subjects)
        return [[Subset(X[i], y[i], subjects[i], *metadata) for i in split] for split in splits]
    splits = _split_within_subjects(y, subjects, file["sessions"])
    return [[Subset(X[i], y[i], None, *metadata) for i in split] for split in splits]


def score_model(model, X, y, y_train):
    """Return the accuracy, or the AUC if one of two classes is over three times as frequent."""
    counts = np.unique(y_train, return_counts=True)[1]
    if len(counts) > 2 or counts.max() <= 3 * counts.min():
        return float(np.mean(model.predict(X) == y))
    return float(roc_auc_score(y == model.classes_[1], model.predict_proba(X)[:, 1]))
