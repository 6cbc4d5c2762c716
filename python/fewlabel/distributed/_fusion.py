"""Reading a partition and working on it as one task.

As separate tasks, Dask sends the partition to whichever worker is free sooner, and a fit moves about as many
bytes as the table holds. Its own fusion passes over them, because each also depends on a job.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dask._task_spec import Alias, Task, convert_legacy_graph
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

JOB = "fewlabel-job"  # the start of a job's key


def fused(values: Sequence[Any]) -> Sequence[Any]:
    """The lazy `values`, with one task for each unbranched chain from a source to the last use of a job."""
    keys = [value.key for value in values]
    layers = HighLevelGraph.merge(*(value.dask for value in values)).cull(set(keys))
    if any(layer.annotations for layer in layers.layers.values()):  # such as where a task must run
        return values
    graph = convert_legacy_graph(dict(layers))
    inputs = {key: [used for used in task.dependencies if not _is_job(used)] for key, task in graph.items()}
    uses = Counter(keys + [used for own in inputs.values() for used in own])
    followers = {own[0]: key for key, own in inputs.items() if len(own) == 1 and uses[own[0]] == 1}
    for source in [key for key, own in inputs.items() if not own and isinstance(graph[key], Task)]:
        chain = [graph[source]]
        while isinstance(follower := graph.get(followers.get(chain[-1].key)), Task | Alias):
            chain.append(follower)
        while chain and not any(map(_is_job, chain[-1].dependencies)):
            chain.pop()
        if len(chain) > 1 and not any(task.block_fusion for task in chain):
            for task in chain:
                del graph[task.key]
            graph[chain[-1].key] = Task.fuse(*chain)
    result = HighLevelGraph.from_collections(f"round-{keys[0]}", graph)
    return [Delayed(key, result, layer=f"round-{keys[0]}") for key in keys]


def _is_job(key: Any) -> bool:
    return isinstance(key, str) and key.startswith(JOB)
