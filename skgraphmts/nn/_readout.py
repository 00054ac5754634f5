"""Pooling of all node features into one vector per graph."""

from torch import Tensor, nn

READOUTS = ("flatten", "mean", "sum", "max", "attention")


class Readout(nn.Module):
    """Pool ``(batch, n_nodes, width)`` to ``(batch, out_features)``.

    ``"flatten"`` concatenates the nodes, so the head can distinguish the channels. The other
    methods are invariant to the node order; ``"attention"`` takes a mean with learned softmax
    weights.
    """

    def __init__(self, method: str, n_nodes: int, width: int) -> None:
        super().__init__()
        if method not in READOUTS:
            raise ValueError(f"method must be one of {READOUTS}, got {method!r}.")
        self.method = method
        self.out_features = n_nodes * width if method == "flatten" else width
        if method == "attention":
            self.gate = nn.Linear(width, 1, bias=False)

    def forward(self, h: Tensor) -> Tensor:
        """Pool over the nodes."""
        match self.method:
            case "mean":
                return h.mean(1)
            case "sum":
                return h.sum(1)
            case "max":
                return h.amax(1)
            case "attention":
                return (self.gate(h).softmax(1) * h).sum(1)
        return h.flatten(1)
