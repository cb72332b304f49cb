"""Appends the nodes and tables of a head to an ONNX graph."""

import numpy as np
import onnx

from desktop.engine.common.arrays import FloatArray
from desktop.engine.inference.tensor_names import HEAD_PREFIX
from desktop.engine.learning.vectors import EPSILON, quantize_rows

ACTIVATION_ZERO_POINT = 64
"""Activations use 7 bits: x86 without VNNI saturates on sums of two full 8-bit products."""


class GraphBuilder:
    """Appends to a graph. Each method returns the name of its output tensor."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def add_constant(self, value: np.ndarray | float, table_name: str = "") -> str:
        """docs/model-file.md lists each `table_name`, by which the constant can be replaced."""
        name = HEAD_PREFIX + (table_name or f"constant{len(self._graph.initializer)}")
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        self._graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    def add_node(
        self,
        op_type: str,
        *inputs: str | np.ndarray | float,
        output_name: str = "",
        **attributes: int,
    ) -> str:
        """An input that is not a tensor name becomes an initializer."""
        name = f"{HEAD_PREFIX}{op_type}{len(self._graph.node)}"
        output_name = output_name or name
        input_names = [
            value if isinstance(value, str) else self.add_constant(value) for value in inputs
        ]
        node = onnx.helper.make_node(
            op_type, input_names, [output_name], name, None, None, None, **attributes
        )
        self._graph.node.append(node)
        return output_name

    def add_l2_normalization(self, rows: str) -> str:
        return self.add_node("LpNormalization", rows, axis=1)

    def add_row_max(self, rows: str) -> str:
        return self.add_node("ReduceMax", rows, np.array([1]), keepdims=0)

    def add_int8_table(self, rows: FloatArray, table_name: str) -> tuple[str, str]:
        """The transposed int8 values, and one scale per row of `rows`."""
        quantized, scales = quantize_rows(rows)
        values = self.add_constant(quantized.T, table_name)
        return values, self.add_constant(scales.T, f"{table_name}_scales")

    def add_cosine_similarity(self, unit_rows: str, references: FloatArray, name: str) -> str:
        """Shape (N, reference_count). `references` are stored in int8 and multiplied in float."""
        values, scales = self.add_int8_table(references, name)
        float_references = self.add_node("Cast", values, to=onnx.TensorProto.FLOAT)
        return self.add_node("Mul", self.add_node("MatMul", unit_rows, float_references), scales)

    def add_int8_cosine_similarity(self, unit_rows: str, references: FloatArray, name: str) -> str:
        """Multiplies in int8. A quarter of the memory traffic saves 20% of a fast model's time."""
        values, scales = self.add_int8_table(references, name)
        max_magnitude = self.add_node("ReduceMax", self.add_node("Abs", unit_rows), np.array([1]))
        input_scale = self.add_node(
            "Div", self.add_node("Max", max_magnitude, EPSILON), ACTIVATION_ZERO_POINT - 1.0
        )
        zero_point = np.array(ACTIVATION_ZERO_POINT, np.uint8)
        scaled_rows = self.add_node("Div", unit_rows, input_scale)
        quantized_rows = self.add_node("QuantizeLinear", scaled_rows, 1.0, zero_point)
        products = self.add_node("MatMulInteger", quantized_rows, values, zero_point)
        float_products = self.add_node("Cast", products, to=onnx.TensorProto.FLOAT)
        return self.add_node("Mul", self.add_node("Mul", float_products, input_scale), scales)

    def add_nearest_similarity(self, unit_rows: str, references: FloatArray, name: str) -> str:
        return self.add_row_max(self.add_cosine_similarity(unit_rows, references, name))
