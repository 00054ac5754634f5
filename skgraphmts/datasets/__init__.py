"""Reading, finding and generating datasets."""

from ._catalogue import CATALOGUE, DatasetInfo
from ._generate import make_coupled_channels
from ._load import find_datasets, load_dataset
from ._ts_file import read_ts

__all__ = [
    "CATALOGUE",
    "DatasetInfo",
    "find_datasets",
    "load_dataset",
    "make_coupled_channels",
    "read_ts",
]
