"""Operators, and the programs that chain them by the names of their results."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from fewlabel._utils import Caching

OPERATORS: dict[str, type["Operator"]] = {}  # by their names in a saved model


class Operator(Caching):
    """A frozen dataclass of arrays and constants, which is called with arrays that have a row for each
    row."""

    __call__: Callable[..., Any]

    def __init_subclass__(cls) -> None:
        OPERATORS[cls.__name__] = cls

    def is_consistent(self) -> bool:
        """Whether a loaded one is safe to call. The core checks its input, but SciPy trusts its indices."""
        return True


class Step(NamedTuple):
    output: str
    operator: Operator
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Program(Caching):
    """Steps in order. The caller names the first values, such as "X", and "run" for operators with
    threads."""

    steps: tuple[Step, ...] = ()

    def then(self, output: str, operator: Operator, *inputs: str) -> "Program":
        """With one more step. Without `inputs`, it takes the result of the last."""
        return Program((*self.steps, Step(output, operator, inputs or (self.output,))))

    @property
    def output(self) -> str:
        return self.steps[-1].output

    def named(self, output: str) -> "Program":
        """With this name for its last result."""
        return Program((*self.steps[:-1], self.steps[-1]._replace(output=output)))

    @cached_property
    def inputs(self) -> set[str]:
        return {name for step in self.steps for name in step.inputs}

    @cached_property
    def inputs_beside_run(self) -> list[str]:
        """What the steps that depend on "run" take from those that do not."""
        late, early = {"run"}, []
        for output, _, inputs in self.steps:
            if late.intersection(inputs):
                early += [each for each in inputs if each not in late]
                late.add(output)
        return list(dict.fromkeys(early))

    def __add__(self, other: "Program") -> "Program":
        return Program(self.steps + other.steps)

    def needed_for(self, outputs: Iterable[str], known: Iterable[str] = ()) -> "Program":
        """Just the steps that lead from the `known` values to these."""
        if (key := (tuple(outputs), frozenset(known))) not in self._parts:
            self._parts[key] = self._needed_for(*key)
        return self._parts[key]

    def _needed_for(self, outputs: Iterable[str], known: frozenset[str]) -> "Program":
        wanted, kept = set(outputs) - known, []
        for step in reversed(self.steps):
            if step.output in wanted:
                kept.append(step)
                wanted = wanted - {step.output} | set(step.inputs) - known
        return Program(tuple(reversed(kept)))

    def evaluate(self, values: Mapping[str, Any], *outputs: str) -> list[Any]:
        """The `outputs`. A name may be given to several steps in turn, and then means the latest."""
        known = dict(values)
        for output, operator, inputs in self.needed_for(outputs, values).steps:
            known[output] = operator(*[known[name] for name in inputs])
        return [known[name] for name in outputs]

    @cached_property
    def _parts(self) -> dict[tuple[Any, ...], "Program"]:
        return {}

    def __call__(self, **values: Any) -> Any:
        """The result of the last step."""
        return self.evaluate(values, self.output)[0]
