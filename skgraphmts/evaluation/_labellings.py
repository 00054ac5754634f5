"""The permuted targets of a permutation test, and their folds."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from ..training._splits import Fold
from ._study import Study

# With this many groups in every test fold, exchanges within the folds give enough labellings.
_MIN_GROUPS_PER_FOLD = 4
# Sampling stops after this many consecutive repeats for each distinct labelling, which misses a
# remaining one with probability exp(-_REPEATS_PER_LABELLING).
_REPEATS_PER_LABELLING = 10


@dataclass(frozen=True)
class Labelling:
    """A target code for each case, and the folds on which these targets are evaluated."""

    codes: np.ndarray
    folds: list[Fold]


def draw_labellings(study: Study, count: int, rng: np.random.RandomState) -> list[Labelling]:
    """Return `count` distinct permutations of the targets, or all if there are fewer.

    Stratified folds depend on the labels, and other labels would score below chance on them. So
    either labels stay within their test fold, which lets all labellings share the work on that
    fold, or the splitter runs again for each labelling.
    """
    groups, codes = study.group_codes, study.targets.codes
    has_large_folds = study.sequences is None or (
        groups is not None
        and min(len(np.unique(groups[test])) for _, test in study.folds) >= _MIN_GROUPS_PER_FOLD
    )
    needs_new_folds = study.is_stratified and not has_large_folds
    blocks = np.zeros(len(codes), int)
    if study.is_stratified and has_large_folds:
        for number, (_, test) in reversed(list(enumerate(study.folds, 1))):
            blocks[test] = number

    def hash_labelling(codes: np.ndarray) -> bytes:
        return blake2b(study.targets.normalize_codes(codes).tobytes()).digest()

    labellings: list[Labelling] = []
    hashes, repeat_count = {hash_labelling(codes)}, 0
    while len(labellings) < count and repeat_count < _REPEATS_PER_LABELLING * (len(hashes) + 10):
        if study.sequences is None:
            permuted = codes[_permute_within_blocks(blocks, rng)]
        else:
            permuted = _permute_sequences(study, study.sequences, blocks, rng)
        repeat_count += 1
        if (digest := hash_labelling(permuted)) not in hashes:
            hashes.add(digest)
            repeat_count = 0
            folds = study.split_cases(permuted) if needs_new_folds else study.folds
            labellings.append(Labelling(permuted, folds))
    if count and not labellings:
        raise ValueError(
            f"n_permutations={count} requires more groups or more runs of each label: every"
            " permutation of whole groups and runs reproduces y. Add data, or pass"
            " n_permutations=0."
        )
    return labellings


def _permute_within_blocks(blocks: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return a random permutation of the indices that maps each block to itself."""
    permutation = np.empty(len(blocks), int)
    permutation[np.argsort(blocks, kind="stable")] = np.lexsort(
        [rng.random_sample(len(blocks)), blocks]
    )
    return permutation


def _permute_sequences(
    study: Study, sequences: list[list[np.ndarray]], blocks: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Permute the targets among the groups, among a group's recordings, and within a recording.

    All levels are always permuted, so the level at which the targets vary need not be inferred.
    """
    targets, permuted = study.targets, np.empty_like(study.targets.codes)
    sources = _permute_within_blocks(blocks[[group[0][0] for group in sequences]], rng)
    for destinations, source in zip(sequences, sources, strict=True):
        recordings = [
            targets.permute_sequence(targets.codes[sequences[source][index]], rng)
            for index in rng.permutation(len(sequences[source]))
        ]
        if len(recordings) != len(destinations):
            recordings, destinations = [np.concatenate(recordings)], [np.concatenate(destinations)]
        for codes, indices in zip(recordings, destinations, strict=True):
            # Nearest-neighbour resampling, since the two may have different numbers of cases.
            nearest = (2 * np.arange(len(indices)) + 1) * len(codes) // (2 * len(indices))
            permuted[indices] = codes[nearest]
    return permuted
