"""Bit counting for numba kernels."""

import numpy as np

from ..utils._kernel import compile_kernel

ONE = np.uint64(1)


@compile_kernel(inline="always")
def count_set_bits(word: np.uint64) -> np.int64:
    """Count the set bits. LLVM compiles this formula to a single instruction."""
    word = word - ((word >> ONE) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@compile_kernel(inline="always")
def find_lowest_bit(word: np.uint64) -> np.int64:
    """Return the index of the lowest set bit of `word`."""
    return count_set_bits(~word & (word - ONE))
