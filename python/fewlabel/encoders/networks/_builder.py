"""A transformer's layers as a graph for onnxruntime, with its matrix products in 8-bit integers."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from fewlabel._utils import Array

_CONTRIBUTED, _PRODUCT = "com.microsoft", "MatMulIntegerToFloat"
_OLD_NAMES = {r"^(bert|dinov2)\.": "", r"\.gamma$": ".weight", r"\.beta$": ".bias"}
_LEAST_GELU = -0.17


class Builder:
    """Values are named by strings, and the input is "x". Tokens lie along the last axis but one."""

    def __init__(self, weights: Mapping[str, Array], config: Mapping[str, Any]) -> None:
        if config.get("hidden_act", "gelu") != "gelu":
            raise ValueError(f"its activation is {config['hidden_act']!r}, not 'gelu'")
        self._weights, self._config = {_plain_name(name): weights[name] for name in weights}, config
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def take(self, name: str) -> Array:
        return self._weights[name].astype(np.float32, copy=False)

    def layer(self, name: str) -> tuple[Array, Array]:
        return self.take(f"{name}.weight"), self.take(f"{name}.bias")

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """One node. An input that is no name is a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [f"v{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def norm(self, x: str, name: str) -> str:
        return self.add("LayerNormalization", x, *self.layer(name), epsilon=self._config["layer_norm_eps"])

    def linear(self, x: str, *names: str, gain: Array | float = 1.0, least: float | None = None) -> list[str]:
        """gain (x W' + b) for each named layer. Knowing the `least` that x can be saves the bit of its sign.

        Each token and each row of W is rounded on a scale of its own, so no token sways another's result.
        """
        if least is None:
            sizes, step, zero = self.add("Abs", x), np.float32(1 / 127), np.uint8(128)
        else:
            x = sizes = self.add("Sub", x, np.float32(least))
            step, zero = np.float32(1 / 255), np.uint8(0)
        top = self.add("Max", self.add("ReduceMax", sizes, np.array([-1])), np.float32(1e-20))
        rounded, results = self.add("QuantizeLinear", self.add("Div", x, top), step, zero), []
        for weight, bias in map(self.layer, names):
            scales = np.maximum(np.abs(weight).max(axis=1), 1e-20) / 127
            integers = np.rint(weight.T / scales).astype(np.int8)
            bias = bias + (least or 0) * scales * integers.sum(axis=0, dtype=np.float32)
            # The weights' zero is optional, but without VNNI, onnxruntime 1.24 aborts for lack of it.
            factors = step, gain * scales, zero, np.int8(0)
            product = self.add(_PRODUCT, rounded, integers, *factors, domain=_CONTRIBUTED)
            results.append(self.add("Add", self.add("Mul", product, top), gain * bias))
        return results

    def feed_forward(self, x: str, first: str, second: str, gain: Array | float = 1.0) -> str:
        hidden = self.add("Gelu", *self.linear(x, first))
        return self.linear(hidden, second, gain=gain, least=_LEAST_GELU)[0]

    def exact_feed_forward(self, x: str, first: str, second: str, gain: Array) -> str:
        """Without rounding."""
        (inner, inner_bias), (outer, outer_bias) = self.layer(first), self.layer(second)
        hidden = self.add("Gelu", self.add("Add", self.add("MatMul", x, inner.T), inner_bias))
        return self.add("Add", self.add("MatMul", hidden, gain * outer.T), gain * outer_bias)

    def attention(self, x: str, name: str) -> str:
        parts = self.linear(x, f"{name}.query", f"{name}.key", f"{name}.value")
        heads = self._config["num_attention_heads"]
        return self.add("MultiHeadAttention", *parts, num_heads=heads, domain=_CONTRIBUTED)

    def compile(self, output: str, signed: bool | None = None) -> Callable[[Array], Array]:
        """It runs on the thread that calls it, and several may. `signed` weights are the faster."""
        signed = _signed_products_are_exact() if signed is None else signed
        ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("x", output))
        graph = helper.make_graph(self._nodes, "encoder", next(ends), next(ends), self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIBUTED, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.add_session_config_entry("session.x64quantprecision", "0" if signed else "1")
        session = onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # which is slower than its parts
        )
        return lambda x: session.run(None, {"x": x})[0]

    def _constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
        return self._constants[-1].name


@cache
def _signed_products_are_exact() -> bool:
    """An x86 processor without VNNI adds pairs of them in 16 bits, which overflow."""
    ones = np.ones((64, 64), np.float32)
    net = Builder({"sum.weight": ones, "sum.bias": 0 * ones[0]}, {})
    return bool(np.allclose(net.compile(net.linear("x", "sum")[0], signed=True)(ones), len(ones)))


def _plain_name(name: str) -> str:
    for old, new in _OLD_NAMES.items():
        name = re.sub(old, new, name)
    return name
