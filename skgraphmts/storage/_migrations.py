"""Migration of the trees of older format versions, before they are decoded.

Each migration maps a tree of one version to a tree of the next. It encodes the old behaviour as
parameters and fitted attributes, so that estimators contain no code for old format versions.
"""

from collections.abc import Callable
from typing import Any

from ._encoding import METADATA_REQUEST

Tree = Any

# Version 1 stored all attributes of an estimator. Version 2 dropped these:
_DROPPED = {"_sklearn_version", "_steady", "_rows"}
_RENAMED = {"_models": "views"}
_V1_COMPONENTS = {"Alphabet", "GraphLayout", "PairCounts", "Segment", "TrainingScale", "View"}
_NETWORKS = {f"{prefix}Classifier" for prefix in ("ChebNet", "GCN", "GAT", "MEGAT", "STGCN", "PyG")}
_MEASURES = {"PCC", "MI", "PLV", "WPLI", "Coherence"}
_WITH_NOVELTY = _NETWORKS | {"GraphRidgeClassifier", "ZTimeClassifier", "ZTimeTransformer"}
# Version 1 resampled cases of any length, did not scale counts, and clipped only at 1e12.
_ANY_LENGTH = {"tuple": [1, 2**62]}
_V1_LIMIT = 1e12


def _make_object_node(name: str, **fields: Any) -> Tree:
    return {"object": [name, fields]}


def _get_dict_entries(node: Tree) -> dict[Any, Tree]:
    return dict(zip(*node["dict"], strict=True))


def _make_dict_node(entries: dict[Any, Tree]) -> Tree:
    return {"dict": [list(entries), list(entries.values())]}


def _make_layout_node(
    fields: dict[str, Tree], *, shared: bool, directed: bool, sparsity: dict[str, Any]
) -> Tree:
    """Return a layout with one unnamed layer, which accepts any edges, as in version 1."""
    metadata = _make_object_node(
        "LayerFacts",
        band=None,
        window=None,
        threshold=sparsity.get("threshold"),
        top_k=sparsity.get("top_k"),
        learned=fields["edges"] == "learned edges",
        static=False,
        shared=shared,
        directed=directed,
    )
    layers = [] if fields["edges"] == "no edge step" else [{"tuple": ["adjacency", metadata]}]
    return _make_object_node("GraphLayout", widths=fields["widths"], layers={"tuple": layers})


def _upgrade_network(state: dict[str, Tree]) -> None:
    network, old = _get_dict_entries(state.pop("net_")), state["layout"]["object"][1]
    shape, is_shared = _get_dict_entries(network["shape"]), state["mean_edges"] is None
    is_learned = shape["n_timepoints"] is not None
    network["shape"] = _make_dict_node(
        shape | {"shared_layers": {"tuple": [] if is_learned else [is_shared]}}
    )
    state["network"], state["mean_edges"] = (
        _make_dict_node(network),
        [] if is_learned else [state["mean_edges"]],
    )
    state["layout"] = _make_layout_node(old, shared=is_shared, directed=is_learned, sparsity=shape)


def _upgrade_ridge(state: dict[str, Tree]) -> None:
    shared, directed = not state.pop("uses_edges"), state.pop("is_directed")
    state["layout"] = _make_layout_node(
        state["layout"]["object"][1], shared=shared, directed=directed, sparsity={}
    )
    scales = {}
    for name, moments in _get_dict_entries(state.pop("moments")).items():
        mean, factor = moments["tuple"]
        scales[name] = _make_object_node(
            "TrainingScale", center=mean, spread={"reciprocal": [factor]}, limit=_V1_LIMIT
        )
    state["scales"] = _make_dict_node(scales)
    state["sources"] = _make_dict_node({name: name for name in _get_dict_entries(state["views"])})
    state["unused"] = _make_dict_node({})


def _rename_auto_layer(pipeline: Tree) -> None:
    """Set the layer name of the ridge in an AutoGraphClassifier `pipeline` to ``pcc``."""
    ridge = pipeline["estimator"][1]["steps"][-1]["tuple"][1]["estimator"][2]
    for layer in ridge["layout"]["object"][1]["layers"]["tuple"]:
        layer["tuple"][0] = "pcc"


def _upgrade_estimator(name: str, fields: dict[str, Tree]) -> Tree:
    params = {
        k: v
        for k, v in fields.items()
        if k == METADATA_REQUEST or not (k.startswith("_") or k.endswith("_"))
    }
    state = {
        _RENAMED.get(key, key.removeprefix("_")): value
        for key, value in fields.items()
        if key not in params and key not in _DROPPED
    }
    if "n_channels_" in state:
        state |= {"lengths": _ANY_LENGTH, "info": _make_object_node("SeriesInfo")}
        if "sfreq" in params:
            state["sfreq_"] = params["sfreq"]
        if (measure := name.removesuffix("Adjacency")) in _MEASURES:
            band = state.pop("band", {"tuple": [0.0, 0.5]})
            state |= {"bands": [band], "n_windows": 1, "names": [measure.lower()]}
        if name == "DETransformer":
            state["estimator"] = "gaussian"
        if name in _WITH_NOVELTY:
            state["profile_"] = None
        if name in _NETWORKS:
            _upgrade_network(state)
        if name == "GraphRidgeClassifier":
            _upgrade_ridge(state)
        if name == "AutoGraphClassifier":
            _rename_auto_layer(state["pipeline_"])
            state["dropped"] = _make_dict_node({})
    if name in _NETWORKS:
        params["encoder"] = "linear"
    if name == "WideRidgeClassifier":
        state.pop("mean", None)
    return {"estimator": [name, params, state]}


def _find_edge_parameters(node: Tree) -> list[dict[str, Tree]]:
    """Return the parameters of each edge step in the pipeline `node`, in order."""
    if not isinstance(node, dict) or not ({"estimator", "object"} & set(node)):
        return []
    name, params, *state = next(iter(node.values()))
    if "steps" in params:
        steps = params["steps"] if isinstance(params["steps"], list) else params["steps"]["tuple"]
        pairs = (pair if isinstance(pair, list) else pair["tuple"] for pair in steps)
        return [edge_params for _, step in pairs for edge_params in _find_edge_parameters(step)]
    if state and name.endswith("Adjacency"):
        return [params]
    return _find_edge_parameters(
        params.get("best_estimator_", params.get("estimator_", params.get("estimator")))
    )


def _from_version_1(node: Tree) -> Tree:
    if isinstance(node, list):
        return [_from_version_1(item) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, contents),) = node.items()
    if tag != "object":
        return {tag: _from_version_1(contents)}
    name, fields = contents[0], {key: _from_version_1(value) for key, value in contents[1].items()}
    if name == "TrainingScale":
        return _make_object_node(
            name, center=fields["mean"], spread=fields["deviation"], limit=_V1_LIMIT
        )
    if name == "Alphabet":
        fields["published"] = True
    is_declared = not ("." in name or name in _V1_COMPONENTS or name == "AeonClassifier")
    node = _upgrade_estimator(name, fields) if is_declared else {"object": [name, fields]}
    if "steps" in fields:
        # In version 1, an edge step replaced the edges of earlier steps.
        for params in _find_edge_parameters(node)[1:]:
            params["replace"] = True
    return node


def _from_version_2(node: Tree) -> Tree:
    """Set each network's `channel_dependence` to 1, since version 2 did not measure it."""
    if isinstance(node, list):
        return [_from_version_2(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _from_version_2(value) for key, value in node.items()}
    match node:
        case {"estimator": [str(), dict(), {"network": _} as state]}:
            state |= {"mean_outputs": 0.0, "channel_dependence": 1.0}
    return node


#: The migration from each version to the next.
_MIGRATIONS: dict[int, Callable[[Tree], Tree]] = {1: _from_version_1, 2: _from_version_2}

FORMAT_VERSION = max(_MIGRATIONS) + 1


def migrate_tree(tree: Tree, version: int) -> Tree:
    """Convert `tree` from the format `version` to `FORMAT_VERSION`."""
    for old in range(version, FORMAT_VERSION):
        tree = _MIGRATIONS[old](tree)
    return tree
