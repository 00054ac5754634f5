"""Edges: transformers that compute a weight for each pair of channels."""

from ._base import EdgeStep, sparsify_edges
from ._complete import AdaptiveAdjacency, CompleteAdjacency
from ._correlation import PCCAdjacency, absolute_correlation
from ._custom import FixedAdjacency, FunctionAdjacency
from ._distance import DistanceAdjacency
from ._granger import GrangerAdjacency, granger_causality
from ._information import MIAdjacency, mutual_information
from ._measured import MeasuredEdgeStep
from ._spectral import (
    BandEdgeStep,
    CoherenceAdjacency,
    PLVAdjacency,
    WPLIAdjacency,
    coherence,
    phase_locking_value,
    weighted_phase_lag_index,
)

__all__ = [
    "AdaptiveAdjacency",
    "BandEdgeStep",
    "CoherenceAdjacency",
    "CompleteAdjacency",
    "DistanceAdjacency",
    "EdgeStep",
    "FixedAdjacency",
    "FunctionAdjacency",
    "GrangerAdjacency",
    "MIAdjacency",
    "MeasuredEdgeStep",
    "PCCAdjacency",
    "PLVAdjacency",
    "WPLIAdjacency",
    "absolute_correlation",
    "coherence",
    "granger_causality",
    "mutual_information",
    "phase_locking_value",
    "sparsify_edges",
    "weighted_phase_lag_index",
]
