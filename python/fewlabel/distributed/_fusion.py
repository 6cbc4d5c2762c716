"""All of a round's work on one partition as one task.

Between separate tasks, Dask sends the partition to whichever worker is free sooner, and a fit moves about as
many bytes as the table holds. Its own fusion passes over them, because each also depends on a job.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dask.core import get_dependencies
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, Task

JOB = "fewlabel-job"  # the start of a job's key


def fused(values: Sequence[Any]) -> Sequence[Any]:
    """The lazy `values`. A task that calls a job takes in the inputs that it alone uses, if they call a job
    too or come straight from a source. Others, such as a shuffle's, may have to run on a certain worker."""
    keys = [value.key for value in values]
    layers = HighLevelGraph.merge(*(value.dask for value in values)).cull(set(keys))
    if any(layer.annotations for layer in layers.layers.values()):
        return values
    graph = dict(layers)
    needs = {key: get_dependencies(graph, key) for key in graph}
    inputs = {key: [used for used in own if not _is_job(used)] for key, own in needs.items()}
    uses = Counter(keys + [used for own in inputs.values() for used in own])
    callers = {key for key, task in graph.items() if isinstance(task, Task) and any(map(_is_job, needs[key]))}

    def taken_in(key: Any) -> list[Any]:
        task = graph.get(key)
        if uses[key] > 1 or not isinstance(task, Task | Alias) or task.block_fusion:
            return []
        if key in callers or not inputs[key]:
            return [*group(key), key]
        chain = group(key) if len(inputs[key]) == 1 else []
        return [*chain, key] if chain else []

    def group(key: Any) -> list[Any]:
        return [other for used in inputs[key] for other in taken_in(used)]

    groups = {key: group(key) for key in callers}
    for key in callers.difference(*groups.values()):
        graph[key] = Task.fuse(*map(graph.pop, groups[key]), graph[key], key=key)
    name = f"round-{keys[0]}"
    result = HighLevelGraph.from_collections(name, graph)
    return [Delayed(key, result, layer=name) for key in keys]


def _is_job(key: Any) -> bool:
    return isinstance(key, str) and key.startswith(JOB)
