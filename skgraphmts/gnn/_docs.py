"""The parameters and attributes of the networks, for their docstrings."""

from string import Template

from ..utils._docstrings import fill_doc

_PARAMETERS = Template("""
    encoder : {"auto", "conv", "linear"} or torch module, default="auto"
        Maps a node's features to its first hidden state. "conv" is a temporal convolutional
        network, and "auto" selects "conv" if any features have a time axis, as raw nodes do. A
        module maps ``(batch, n_nodes, n_features)`` to ``(batch, n_nodes, any width)``; a copy of
        it is trained, without CUDA capture.
    hidden_dim : int, default=64
        The number of features of a node inside the network.
    n_layers : int, default=2
        The number of graph layers.
    dropout : float in [0, 1), default=0.0
        The fraction of each layer's output that is dropped in training.
    input_noise : float, default=0.1
        The standard deviation of Gaussian noise on the scaled inputs in training. Unless it is 0,
        the convolutional encoder also drops the `edge_rows` of half the cases in each batch.
    time_warp : float in [0, 1), default=$time_warp
        The random time warp in training, as a fraction of the length: smooth for the
        convolutional encoder, and a shift and a scaling otherwise. Use 0 if targets differ by
        time shifts below `time_warp`.
    gain_noise : float, default=$gain_noise
        For the convolutional encoder, the standard deviation of a random gain of each channel about
        its mean in training. Use 0 if targets differ by relative amplitude changes below
        `gain_noise`.
    readout : {"flatten", "mean", "sum", "max", "attention"}, default="flatten"
        How nodes are pooled. Only "flatten" preserves channel identity for the head.
    edge_rows : bool, default=True
        Also give each node its standardised row of each layer of edges as input.
    node_embedding : bool, default=True
        Add a learned vector to each node.
    layer_norm : bool, default=True
        Normalise each graph's features, over all its nodes, before the readout.
    scale : {"feature", "channel"} or None, default="feature"
        Standardise inputs by training statistics, for each feature of each channel or for
        each channel of each block, and clip them at 8 standard deviations. A series that is
        convolved is always scaled by channel.
    init : {"zero_head", "glorot"}, default="zero_head"
        torch's initial weights with a head of zeros, or Glorot uniform initialisation of all
        layers.
    optimizer : {"adamw", "adam", "sgd"} or a torch optimiser class, default="adamw"
        A class gets `lr` and `weight_decay`, and its steps are not captured on CUDA.
    lr : float or "auto", default="auto"
        The maximum learning rate. "auto" is 0.003, and 0.01 with the convolutional encoder.
    momentum : float in [0, 1), default=0.9
        The momentum factor of ``optimizer="sgd"``.
    weight_decay : float or "auto", default="auto"
        For AdamW, which scales it by the rate, "auto" is 0.5, and 0.1 with the convolutional
        encoder. For other optimisers it is 5e-4.
    max_grad_norm : float, optional
        Clip the gradient to this norm, which keeps SGD finite on unscaled inputs.
    schedule : {"cosine", "plateau"} or None, default="cosine"
        Warm up and then decay, or halve the rate after 10 epochs without a lower training loss.
        skorch's `LRScheduler` among the `callbacks` replaces it.
    max_epochs : int or "auto", default="auto"
        "auto" is 30 epochs, or more if required to reach 400 steps. The convolutional encoder
        gets at least 500 steps, and fewer epochs, down to 10, if 30 would exceed 3,000 steps.
        "auto" is limited to the number of epochs within 100,000 steps, with a minimum of 1.
    batch_size : int, default=32
        A batch too large for memory is split into micro-batches, with the same gradient.
    validation_fraction : float in [0, 1) or None, default=None
        Hold out this fraction of the cases, stop when the validation loss stops decreasing, and
        restore the weights with the minimum validation loss. Groups and overlapping windows are
        held out together.
    patience : int, default=10
        The number of epochs without a lower validation loss before training stops.
    restore_best : bool, default=False
        Without validation, restore the weights with the minimum training loss instead of keeping
        the final weights.
    callbacks : list of skorch callbacks, optional
        A callback with a per-batch hook disables CUDA capture.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        A fitted model whose GPU is absent predicts on the CPU.
    random_state : int, RandomState or None, default=None
        An integer makes a fit on the CPU repeatable.
    verbose : int, default=0
        Show a progress bar if not 0.
""")

_ATTRIBUTES = """
    history_ : skorch.history.History
        A dict for each epoch, with ``epoch``, ``lr``, ``train_loss``, ``dur`` and, with
        validation, ``valid_loss``.
    net_ : skorch.NeuralNet
        Its ``module_`` is the torch network.
"""

_ARCHITECTURE_PARAMETERS = {
    "chebnet": """
    order : int, default=3
        The number of polynomials, K. A layer reaches K - 1 hops; 1 would ignore the edges.
    """,
    "gat": """
    n_heads : int, default=1
        The number of attention heads, each with ``hidden_dim / n_heads`` features.
    """,
    "megat": """
    n_heads : int, default=1
        The number of attention heads, each with ``hidden_dim / n_heads`` features.
    edge_dim : int, default=8
        The length of an edge vector.
    n_tokens : int, default=2
        The number of global tokens, and of local tokens per node.
    max_neighbors : int, default=32
        The maximum number of edges per node, selected by descending weight.
    """,
    "stgcn": """
    kernel_size : int, default=3
        The width of the gated convolutions.
    max_length : int, default=32
        A strided first layer shortens longer inputs to at most `max_length` steps.
    time_pool : {"pyramid", "mean"}, default="pyramid"
        How the last block's steps are summarised for each node. "pyramid" keeps the maximum,
        the mean of each quarter, and a linear encoding of the node's whole input.
    block_norm : bool, default=False
        End each block with layer normalisation. Every gate initially halves the activations, so a
        deep stack requires `block_norm` to train with SGD.
    """,
    "pyg": """
    conv : {"gin", "sage", "transformer"}, class or callable, default="gin"
        A PyG class, sparse or dense, gets `hidden_dim` for its sizes, and a two-layer perceptron
        if it takes ``nn``. A callable gets ``(in_channels, out_channels)``. "gin" and "sage" are
        the dense layers, which use the weights and are faster than the sparse layers.
    conv_params : dict, optional
        Further arguments for `conv`.
    pool : class or callable, optional
        A layer such as ``TopKPooling``, ``SAGPooling`` or ``EdgePooling``, applied before the
        readout, or an aggregation such as ``Set2Set``, which replaces the readout. A callable
        gets ``in_channels``.
    pool_params : dict, optional
        Further arguments for `pool`.
    """,
}

fill_network_doc = fill_doc(
    parameters=_PARAMETERS.substitute(time_warp=0.05, gain_noise=0.1)
    + """\
    criterion : torch loss class, module or function, optional
        Replaces the smoothed cross-entropy. It gets the logits and the labels as indices into
        `classes_`, and returns each case's loss or their mean. `torch.nn.NLLLoss` gets log
        probabilities. Its steps are not captured on CUDA.
    label_smoothing : float in [0, 1), default=0.1
        The fraction of each target that is distributed over the classes, by their frequencies.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's probability before normalising, which shifts the decision
        thresholds. "balanced" treats all classes as equally frequent.
    """,
    attributes=_ATTRIBUTES
    + """\
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    """,
    **_ARCHITECTURE_PARAMETERS,
)

fill_regressor_doc = fill_doc(
    parameters=_PARAMETERS.substitute(time_warp=0.0, gain_noise=0.0)
    + """\
    criterion : torch loss class, module or function, optional
        Replaces the squared error. It gets the outputs and the standardised targets, both
        ``(batch, n_targets)``, and returns each case's loss or their mean. Its steps are not
        captured on CUDA.
    interval_fraction : float in [0, 1) or None, default=0.25
        For `predict_interval`, a second network is trained without this fraction of the groups
        or cases, and its errors on them are measured. None skips the second network and disables
        intervals. With `validation_fraction`, the errors of the validation cases are used instead.
    clip_wild : bool, default=True
        As in `AutoGraphRegressor`.
    """,
    attributes=_ATTRIBUTES,
    **_ARCHITECTURE_PARAMETERS,
)
