"""Contributions and activation patterns by frequency band."""

from collections.abc import Iterator

import numpy as np

from ..data._metadata import BlockMetadata


def format_band_labels(bands: np.ndarray, sfreq: float | None) -> list[str]:
    """Format `bands` (cycles per sample) as labels, in Hz if `sfreq` is not None."""
    unit, bands = "Hz" if sfreq else "cycles/sample", np.asarray(bands) * (sfreq or 1)
    digits = max(3, len(str(len(np.unique(bands, axis=0)))) + 1)  # Keeps adjacent labels distinct.
    return [
        f"{low:.{digits}g}" + (f"-{high:.{digits}g}" if high > low else "") + f" {unit}"
        for low, high in bands
    ]


def _group_features_by_band(metadata: BlockMetadata, sfreq: float | None) -> dict[str, list[int]]:
    features: dict[str, list[int]] = {}
    for i, label in enumerate(
        format_band_labels(np.asarray(metadata.bands), metadata.sfreq or sfreq)
    ):
        features.setdefault(label, []).append(i)
    return features


def iter_band_contributions(
    contributions: np.ndarray, metadata: BlockMetadata, sfreq: float | None
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Yield each band's label, and its channel and edge contributions summed over the cases."""
    total = contributions.sum(axis=0, keepdims=True, dtype=float)
    for label, features in _group_features_by_band(metadata, sfreq).items():
        if metadata.sources is None:
            yield label, total[..., features].sum(axis=2), None
            continue
        band_total, channels = np.zeros(total.shape), np.zeros(total.shape[:2])
        edges = np.zeros((*channels.shape, channels.shape[1]))
        band_total[..., features] = total[..., features]
        metadata.sources.add_contributions(band_total, channels, edges)
        yield label, channels + (edges.sum(axis=1) + edges.sum(axis=2)) / 2, edges


def reduce_patterns(
    name: str, covariances: np.ndarray, metadata: BlockMetadata, sfreq: float | None
) -> dict[str, np.ndarray]:
    """Reduce a block's activation pattern to one value per channel and band.

    For pairwise features, the value is the diagonal entry (the channel's power). Otherwise it is
    the feature with the largest squared pattern, such as the peak of an evoked response.
    """
    patterns, single_band = {}, {"": list(range(covariances.shape[1]))}
    for label, features in (
        single_band if metadata.bands is None else _group_features_by_band(metadata, sfreq)
    ).items():
        title = name if label in name else f"{name} {label}"
        if metadata.sources is None:
            band_covariances = covariances[:, features]
            patterns[title] = band_covariances[:, np.square(band_covariances).sum(axis=0).argmax()]
        elif hasattr(metadata.sources, "get_variance_indices"):
            diagonal = metadata.sources.get_variance_indices() + features[0]
            patterns[title] = covariances[np.arange(len(covariances)), diagonal]
    return patterns
