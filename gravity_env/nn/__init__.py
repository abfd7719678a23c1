"""Small neural networks in compiled code, without torch.

Our networks are so small that torch spends more time on dispatch than on arithmetic. Here a network
is a `Graph`, which is a list of operations, and each operation has one forward and one backward
routine. Training, search and play inside a batch all run those same routines.

| Module | Holds |
|---|---|
| `operations` | The operations, with their formulas. Start here |
| `activations`, `rowwise` | More of them: activations; sums and LayerNorm |
| `program` | A graph with its weights, laid out for compiled code |
| `passes` | The forward and the backward pass over a batch, in tiles and on any threads |
| `outputs` | A policy's passes from plain arrays to plain arrays |
| `bags` | Sparse inputs |
| `copies` | Packing the parameters, and collecting their gradients |
| `memory`, `matrices` | The records and the products that operations use |
| `lanes`, `arithmetic` | SIMD vectors, and formulas on them |

`gravity_training.networks.tracing` derives a graph from a torch module, and
`gravity_env.agents.shortcut` plays one inside a batch's loop.
"""
