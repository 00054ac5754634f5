"""The prepared cases that a network trains on: held in memory, or recomputed in each epoch."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np
import torch
from skorch.dataset import Dataset
from torch import Tensor

from ._memory import choose_storage_device

Batch = tuple[dict[str, Tensor], Tensor]
#: Yields the network's inputs, chunk by chunk, for the cases at ascending indices.
type CasePreparer = Callable[[np.ndarray], Iterable[dict[str, Tensor]]]

#: The key of the cases' weights among the inputs of a batch, if they are not all equal.
WEIGHTS = "case_weights"

# A streamed buffer takes this fraction of the budget, and mixes about this many runs of cases.
_BUFFER_FRACTION, _N_RUNS = 1 / 8, 128


class PreparedDataset(Dataset):
    """A skorch dataset of a network's inputs, whose `X` and `y` scoring callbacks read."""

    def __init__(self, targets: np.ndarray) -> None:
        self.y = targets

    @property
    def X(self) -> Self:
        """The input of the net's ``predict`` for these cases."""
        return self

    def __len__(self) -> int:
        return len(self.y)


class TensorCases(PreparedDataset):
    """Prepared cases and their labels, as full tensors that batches are gathered from.

    They are stored on the training device if they fit, and on the host otherwise.
    """

    def __init__(
        self,
        prepare: CasePreparer,
        labels: np.ndarray,
        weights: np.ndarray | None,
        index: np.ndarray,
        shares_edges: bool,
    ) -> None:
        super().__init__(labels[index])
        self.inputs: dict[str, Tensor] = {}
        self.shared: dict[str, Tensor] = {}
        start = 0
        for chunk in prepare(index):
            if start == 0:
                self._allocate_tensors(chunk, len(index), shares_edges)
            stop = start + len(chunk["nodes"])
            for key, full in self.inputs.items():
                full[start:stop] = chunk[key]
            start = stop
        self.labels = torch.tensor(self.y, device=self.inputs["nodes"].device)
        if weights is not None:
            self.inputs[WEIGHTS] = torch.tensor(
                weights[index], dtype=torch.float32, device=self.labels.device
            )

    def _allocate_tensors(self, chunk: dict[str, Tensor], n_cases: int, shares_edges: bool) -> None:
        per_case = {"nodes": chunk["nodes"]} if shares_edges else chunk
        n_bytes = n_cases * sum(tensor[0].nbytes for tensor in per_case.values())
        storage_device = choose_storage_device(n_bytes, chunk["nodes"].device)
        for key, tensor in chunk.items():
            if key in per_case:
                self.inputs[key] = tensor.new_empty(
                    (n_cases, *tensor.shape[1:]), device=storage_device
                )
            else:
                self.shared[key] = tensor[0]

    def __getitem__(self, index: int) -> Batch:
        inputs = {key: full[index] for key, full in self.inputs.items()}
        return inputs | self.shared, self.labels[index]

    def iter_buffers(self, batch_size: int, shuffle: bool) -> Iterator["TensorCases"]:
        """Yield this dataset as the single buffer of an epoch."""
        yield self

    def take_batch(self, index: Tensor, device: torch.device) -> Batch:
        """Return the cases at `index` on `device`, without synchronising with it."""

        def select_rows(full: Tensor) -> Tensor:
            tensor = full.index_select(0, index)
            if tensor.device == device:
                return tensor
            return tensor.pin_memory().to(device, non_blocking=True)

        inputs = {key: select_rows(full) for key, full in self.inputs.items()}
        shared = {
            key: tensor.expand(len(index), *tensor.shape) for key, tensor in self.shared.items()
        }
        return inputs | shared, select_rows(self.labels)


class StreamedCases(PreparedDataset):
    """Cases that exceed the memory budget. Each epoch prepares them again, a buffer at a time.

    A buffer contains random ranges of consecutive cases, which allow sequential reads.
    """

    def __init__(
        self,
        load: Callable[[np.ndarray], TensorCases],
        labels: np.ndarray,
        index: np.ndarray,
        case_bytes: int,
        budget: int,
    ) -> None:
        super().__init__(labels[index])
        self._load, self._index = load, index
        self._size = int(_BUFFER_FRACTION * budget // case_bytes)

    def __getitem__(self, index: int) -> Batch:
        return self._load(self._index[[index]])[0]

    def iter_buffers(self, batch_size: int, shuffle: bool) -> Iterator[TensorCases]:
        """Load and yield the buffers of one epoch, each a multiple of `batch_size` if possible."""
        size, index = max(self._size // batch_size, 1) * batch_size, self._index
        if shuffle:
            runs = np.arange(len(index)) // max(size // _N_RUNS, 1)
            run_order = torch.randperm(int(runs[-1]) + 1).numpy()
            index = index[np.argsort(run_order[runs], kind="stable")]
        for start in range(0, len(index), size):
            yield self._load(np.sort(index[start : start + size]))


class Batches:
    """One pass over cases. Each batch is gathered from full tensors, without a data loader."""

    def __init__(
        self,
        cases: TensorCases | StreamedCases,
        batch_size: int,
        device: torch.device,
        shuffle: bool,
    ) -> None:
        self.cases = cases
        self.batch_size = batch_size
        self.device = device
        self.shuffle = shuffle

    def __len__(self) -> int:
        return -(-len(self.cases) // self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        for cases in self.cases.iter_buffers(self.batch_size, self.shuffle):
            order = torch.randperm(len(cases)) if self.shuffle else torch.arange(len(cases))
            for index in order.to(cases.labels.device, non_blocking=True).split(self.batch_size):
                yield cases.take_batch(index, self.device)
