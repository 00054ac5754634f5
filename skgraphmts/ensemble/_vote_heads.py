"""The parameters and head types of each vote: ridges, trees, elastic kernels or all three."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ..data._metadata import BlockMetadata, get_view_names
from ..utils._memory import check_channel_pairs
from ..utils._parameters import check_choice, check_flag, check_integer, check_n_jobs, check_real
from ._lazy_graphs import LazyGraphs
from ._view_vote import ViewVote

_HEAD_TYPES = ["ridge", "trees", "elastic"]


@dataclass(eq=False, repr=False, kw_only=True)
class GraphRidge(ViewVote):
    """The parameters of `GraphRidgeClassifier` and its regressor."""

    n_hops: int = 0
    use_nodes: bool = True
    verbose: int = 0

    def _check_parameters(self, graphs: LazyGraphs) -> None:
        check_integer("n_hops", self.n_hops, 0)
        check_flag("use_nodes", self.use_nodes)
        if self.n_hops:
            check_channel_pairs(self, len(graphs.sample), graphs.sample.n_nodes, 8)

    def _get_head_types(self, source: str, metadata: BlockMetadata) -> list[str]:
        return ["ridge"]


@dataclass(eq=False, repr=False, kw_only=True)
class GraphForest(ViewVote):
    """The parameters of `GraphForestClassifier` and its regressor."""

    n_trees: int = 200
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def _check_parameters(self, graphs: LazyGraphs) -> None:
        check_integer("n_trees", self.n_trees)
        check_n_jobs(self.n_jobs)

    def _get_head_types(self, source: str, metadata: BlockMetadata) -> list[str]:
        return ["trees"]

    def _get_head_options(self, head_type: str) -> dict[str, Any]:
        return {"n_trees": self.n_trees, "n_jobs": self.n_jobs}


@dataclass(eq=False, repr=False, kw_only=True)
class Elastic(ViewVote):
    """The parameters of `ElasticClassifier` and its regressor."""

    window: float = 1 / 3
    n_landmarks: int = 256
    random_state: Any = 0
    verbose: int = 0

    def _check_parameters(self, graphs: LazyGraphs) -> None:
        check_real("window", self.window, 0, 1, brackets="[]")
        check_integer("n_landmarks", self.n_landmarks, 2)
        blocks = graphs.sample.block_facts
        if blocks and not any(metadata.along_time for metadata in blocks.values()):
            raise ValueError(
                f"{type(self).__name__} applies dynamic time warping, but the node features"
                f" {list(blocks)} of X have no time axis. Add RawTransformer, or remove the node"
                " steps from the pipeline."
            )

    def _get_head_types(self, source: str, metadata: BlockMetadata) -> list[str]:
        return ["elastic"] if metadata.along_time else []

    def _get_head_options(self, head_type: str) -> dict[str, Any]:
        return {"window": self.window, "n_landmarks": self.n_landmarks}


@dataclass(eq=False, repr=False)
class GraphVote(ViewVote):
    """The parameters of `GraphVoteClassifier` and its regressor."""

    heads: Any = None
    _: KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: int = 0

    def _check_parameters(self, graphs: LazyGraphs) -> None:
        check_n_jobs(self.n_jobs)
        if not isinstance(self.heads, Mapping | None):
            raise TypeError(f"heads must be a dict of lists, or None, got {self.heads!r}.")
        if graphs.steps:  # The names of their blocks are unknown until they are fitted.
            return
        metadata = graphs.sample.block_facts or {"raw": BlockMetadata(along_time=True)}
        for source, head_types in (self.heads or {}).items():
            check_choice(
                "Each key of heads",
                source,
                [*metadata, *get_view_names(graphs.sample.layout).values()],
            )
            if not isinstance(head_types, list | tuple):
                raise TypeError(f"heads[{source!r}] must be a list of heads, got {head_types!r}.")
            allowed = (
                _HEAD_TYPES
                if source in metadata and metadata[source].along_time
                else _HEAD_TYPES[:2]
            )
            for head_type in head_types:
                check_choice(f"Each of heads[{source!r}]", head_type, allowed)

    def _get_head_types(self, source: str, metadata: BlockMetadata) -> list[str]:
        if self.heads is None:
            return _HEAD_TYPES if metadata.along_time else _HEAD_TYPES[:2]
        return [
            head_type for head_type in _HEAD_TYPES if head_type in self.heads.get(source, ["ridge"])
        ]

    def _get_head_options(self, head_type: str) -> dict[str, Any]:
        return {"n_jobs": self.n_jobs} if head_type == "trees" else {}
