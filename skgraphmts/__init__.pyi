from .compose._pipeline import Pipeline as Pipeline
from .compose._recipes import make_graph_pipeline as make_graph_pipeline
from .compose._recipes import variant_grid as variant_grid
from .data import GraphBatch as GraphBatch
from .datasets import load_dataset as load_dataset
from .datasets import make_coupled_channels as make_coupled_channels
from .datasets import read_ts as read_ts
from .edges import AdaptiveAdjacency as AdaptiveAdjacency
from .edges import CompleteAdjacency as CompleteAdjacency
from .edges import MIAdjacency as MIAdjacency
from .edges import PCCAdjacency as PCCAdjacency
from .gnn import ChebNetClassifier as ChebNetClassifier
from .gnn import GATClassifier as GATClassifier
from .gnn import GCNClassifier as GCNClassifier
from .gnn import MEGATClassifier as MEGATClassifier
from .gnn import STGCNClassifier as STGCNClassifier
from .nodes import DETransformer as DETransformer
from .nodes import PSDTransformer as PSDTransformer
from .nodes import RawTransformer as RawTransformer

__version__: str
