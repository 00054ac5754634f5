"""The equal-length datasets of the UEA multivariate archive (Bagnall et al., 2018)."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class DatasetInfo(NamedTuple):
    """A dataset's type, and its sampling rate in Hz, as specified by Yang et al. (2025)."""

    type: str
    sfreq: float | None = None


CATALOGUE: Mapping[str, DatasetInfo] = MappingProxyType(
    {
        "ArticularyWordRecognition": DatasetInfo("MOTION", 200),
        "AtrialFibrillation": DatasetInfo("ECG", 128),
        "BasicMotions": DatasetInfo("HAR", 10),
        "Cricket": DatasetInfo("HAR", 184),
        "DuckDuckGeese": DatasetInfo("AUDIO"),
        "ERing": DatasetInfo("HAR"),
        "EigenWorms": DatasetInfo("MOTION"),
        "Epilepsy": DatasetInfo("HAR", 16),
        "EthanolConcentration": DatasetInfo("OTHER"),
        "FaceDetection": DatasetInfo("MEG", 250),
        "FingerMovements": DatasetInfo("EEG", 100),
        "HandMovementDirection": DatasetInfo("EEG"),
        "Handwriting": DatasetInfo("HAR"),
        "Heartbeat": DatasetInfo("AUDIO"),
        "LSST": DatasetInfo("OTHER"),
        "Libras": DatasetInfo("HAR"),
        "MotorImagery": DatasetInfo("EEG", 1000),
        "NATOPS": DatasetInfo("HAR"),
        "PEMS-SF": DatasetInfo("OTHER"),
        "PenDigits": DatasetInfo("MOTION"),
        "PhonemeSpectra": DatasetInfo("AUDIO"),
        "RacketSports": DatasetInfo("HAR", 10),
        "SelfRegulationSCP1": DatasetInfo("EEG", 256),
        "SelfRegulationSCP2": DatasetInfo("EEG", 256),
        "StandWalkJump": DatasetInfo("ECG", 500),
        "UWaveGestureLibrary": DatasetInfo("HAR", 100),
    }
)
