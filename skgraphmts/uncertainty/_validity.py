"""Detection of the channels of a case whose values are not valid evidence.

The tests compare a case's summaries (level, log amplitude and log roughness of each channel) with
the summaries of the training references. They detect specific sensor faults, not distance in
general, so a typical new subject passes. A deviation in the direction that distinguishes the
predicted class is evidence for that class, and also passes.
"""

from typing import NamedTuple

import numpy as np

from ..utils._kernel import compile_kernel

#: Added to amplitudes before their logarithm, in training deviations of the channel.
AMPLITUDE_FLOOR = 1e-4
_FROZEN_LOG_AMPLITUDE = np.log(2 * AMPLITUDE_FLOOR)
# Subjects and days differ by smaller gains than this, and units by larger ones.
_MAX_LOG_GAIN = np.log(5.0)
# The largest valid distance of a level from the training range, in deviations of the channel.
_MAX_LEVEL_EXCESS = 20.0
_MIN_T_STATISTIC = 3.0


class InvalidChannels(NamedTuple):
    """Boolean masks of shape ``(n_cases, n_channels)``.

    Attributes
    ----------
    mask : ndarray
        The channels that are frozen, or have another gain or offset than in training.
    frozen_mask : ndarray
        The channels that are frozen (constant in time), which also invalidates scale-invariant
        features such as edges.
    """

    mask: np.ndarray
    frozen_mask: np.ndarray


def compute_class_directions(summaries: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the sign of each class's one-vs-rest mean difference, or 0 if insignificant.

    `summaries` is ``(n_cases, n_summaries)``, and the result ``(n_classes, n_summaries)``.
    """
    directions = np.zeros((codes.max() + 1, summaries.shape[1]), np.int8)
    for code in np.unique(codes):
        samples = summaries[codes == code], summaries[codes != code]
        difference = samples[0].mean(axis=0) - samples[1].mean(axis=0)
        error = np.sqrt(sum(sample.var(axis=0) / max(len(sample) - 1, 1) for sample in samples))
        directions[code] = np.sign(difference) * (abs(difference) > _MIN_T_STATISTIC * error + 1e-4)
    return directions


@compile_kernel(fastmath=True)
def _estimate_common_gains(
    cases: np.ndarray, references: np.ndarray, factors: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return the log gain nearest to 0 with which each case matches a reference, or 0 if none does.

    A match has a 4-norm of at most `tolerance` over the amplitudes and roughnesses.
    """
    gains = np.zeros(len(cases))
    for index, case in enumerate(cases):
        best = np.inf
        for reference in references:
            total, count = 0.0, 0
            for channel in range(len(case)):
                if min(case[channel, 1], reference[channel, 1]) > _FROZEN_LOG_AMPLITUDE:
                    total += case[channel, 1] - reference[channel, 1]
                    count += 1
            gain, residual = total / max(count, 1), 0.0
            if count == 0 or abs(gain) >= best:
                continue
            for channel in range(len(case)):
                if max(case[channel, 1], reference[channel, 1]) > _FROZEN_LOG_AMPLITUDE:
                    for k in range(1, 3):
                        difference = case[channel, k] - reference[channel, k] - gain
                        residual += (difference * factors[channel, k]) ** 4
            if residual <= tolerance**4:
                best, gains[index] = abs(gain), gain
    return gains


def find_invalid_channels(
    cases: np.ndarray,
    references: np.ndarray,
    directions: np.ndarray,
    factors: np.ndarray,
    tolerance: float,
) -> InvalidChannels:
    """Find the channels that are frozen or in other units.

    Parameters
    ----------
    cases : ndarray of shape (n_cases, n_channels, 3)
    references : ndarray of shape (n_references, n_channels, 3)
        The summaries of new cases and of training cases.
    directions : ndarray of shape (n_cases, n_channels, 3)
        The row of `compute_class_directions` for each case's predicted class.
    factors : ndarray of shape (n_channels, 3)
    tolerance : float
        The maximum distance between inliers, after multiplying their summaries by `factors`.
    """
    level, amplitude, roughness = np.moveaxis(cases, 2, 0)
    (min_level, min_amplitude, _), (max_level, max_amplitude, _) = (
        references.min(axis=0).T,
        references.max(axis=0).T,
    )
    frozen_mask = _find_frozen_channels(amplitude, references[..., 1])

    # Another gain preserves a channel's spectrum, which a stronger fault changes.
    spectra, spectrum = references[..., 2] - references[..., 1], roughness - amplitude
    has_training_spectrum = np.abs(spectrum - spectrum.clip(spectra.min(0), spectra.max(0))) < 0.2
    is_amplified = (amplitude > max_amplitude + _MAX_LOG_GAIN) & has_training_spectrum
    is_attenuated = amplitude < min_amplitude - _MAX_LOG_GAIN
    mask = frozen_mask | is_amplified & (directions[..., 1] <= 0)
    mask |= is_attenuated & (directions[..., 1] >= 0)

    excess = np.sinh(level) - np.sinh(level.clip(min_level, max_level))
    is_shifted = np.abs(excess) > _MAX_LEVEL_EXCESS * np.exp(amplitude.clip(0))
    mask |= is_shifted & (directions[..., 0] != np.sign(excess))

    gains = _estimate_common_gains(cases, references, factors, tolerance)[:, None]
    is_class_direction = directions[..., 1] == np.sign(gains)
    is_stronger_instance = (is_class_direction | (amplitude < _FROZEN_LOG_AMPLITUDE)).all(axis=1)
    mask |= (np.abs(gains) > _MAX_LOG_GAIN) & ~is_stronger_instance[:, None]
    return InvalidChannels(mask, frozen_mask)


def _find_frozen_channels(amplitudes: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Mark constant channels, unless they are also constant in comparable training cases."""
    is_constant, was_constant = (
        values < _FROZEN_LOG_AMPLITUDE for values in (amplitudes, references)
    )
    # An idle machine (all channels constant) does not validate a single constant channel.
    was_idle = was_constant.all(axis=1)
    is_idle = is_constant.all(axis=1, keepdims=True) & was_idle.any()
    return is_constant & ~was_constant[~was_idle].any(axis=0) & ~is_idle
