"""Gives an ONNX graph's ports the names and the order that its author knows.

Exporters make up names such as "Identity:0", which would end up heading columns.
"""

from collections.abc import Sequence
from typing import Any


def name_ports(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    from onnx.helper import make_node

    # Any of the old names may be among the new ones, so all make way first.
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and f"{name}'" for name in names]
    for value in (*graph.input, *graph.initializer, *graph.output):
        value.name += "'"
    del graph.value_info[:]

    for port, name in zip(graph.input, inputs, strict=False):
        graph.node.insert(0, make_node("Identity", [name], [port.name]))
        port.name = name
    for port, name in zip(graph.output, outputs, strict=False):
        name = f"{name}_output" if name in inputs else name
        graph.node.append(make_node("Identity", [port.name], [name]))
        port.name = name


def rearrange(ports: Any, positions: Sequence[int]) -> None:
    """Keeps the ports at those positions, in that order."""
    kept = [ports[position] for position in positions]
    del ports[:]
    ports.extend(kept)
