"""Node features: transformers that compute a feature vector for each channel."""

from ._band_covariance import BandCovarianceTransformer
from ._bands import compute_band_weights, split_spectrum
from ._base import NodeStep
from ._covariance import CovarianceTransformer
from ._custom import NodeTransformer
from ._entropy import DETransformer, differential_entropy
from ._evoked import EvokedTransformer
from ._hjorth import HjorthTransformer, hjorth_parameters
from ._interval import IntervalTransformer, interval_quantiles
from ._pairs import PairSources
from ._raw import RawTransformer
from ._rocket import RocketTransformer
from ._spectrum import PSDTransformer, power_spectral_density
from ._summary import SummaryTransformer, shape_statistics, summary_statistics

__all__ = [
    "BandCovarianceTransformer",
    "CovarianceTransformer",
    "DETransformer",
    "EvokedTransformer",
    "HjorthTransformer",
    "IntervalTransformer",
    "NodeStep",
    "NodeTransformer",
    "PSDTransformer",
    "PairSources",
    "RawTransformer",
    "RocketTransformer",
    "SummaryTransformer",
    "compute_band_weights",
    "differential_entropy",
    "hjorth_parameters",
    "interval_quantiles",
    "power_spectral_density",
    "shape_statistics",
    "split_spectrum",
    "summary_statistics",
]
