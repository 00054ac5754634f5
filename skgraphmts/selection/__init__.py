"""Channel selection."""

from ._channels import ECPSelector, ECSSelector, ElbowSelector
from ._elbow import find_elbow_index, mask_above_elbow
from ._prototypes import compute_class_prototypes

__all__ = [
    "ECPSelector",
    "ECSSelector",
    "ElbowSelector",
    "compute_class_prototypes",
    "find_elbow_index",
    "mask_above_elbow",
]
