"""Standardisation of a network's inputs."""

import torch
from torch import Tensor, nn

#: In standard deviations. Limits the influence of a spike or a constant channel on a case.
LIMIT = 8.0


class Scaler(nn.Module):
    """Standardise and clip at `LIMIT`; before `set_statistics`, only cast to float32.

    The statistics are float64, since an offset or a scale may exceed the range of float32.
    """

    mean: Tensor
    factor: Tensor
    limit: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("factor", torch.ones(shape, dtype=torch.float64))
        self.register_buffer("limit", torch.tensor(torch.inf))

    def set_statistics(self, mean: Tensor, std: Tensor) -> None:
        """Store `mean` and `std`. A feature with ``std == 0`` becomes 0 in every case."""
        self.mean.copy_(mean)
        self.factor.copy_((1 / std).nan_to_num(posinf=0))
        self.limit.fill_(LIMIT)

    def forward(self, values: Tensor) -> Tensor:
        """Scale ``(batch, *shape)``."""
        return ((values - self.mean) * self.factor).float().clamp(-self.limit, self.limit)
