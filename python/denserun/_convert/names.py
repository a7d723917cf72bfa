"""Gives an ONNX graph's ports the names that its author knows.

Exporters make up names such as "Identity:0", which would end up heading columns. A port keeps
its name if another port has the new one.
"""

from collections.abc import Iterable, Iterator
from typing import Any


def name_inputs(graph: Any, names: Iterable[str]) -> None:
    for old, new in _renamed(graph, graph.input, names):
        graph.node.insert(0, _identity(new, old))


def name_outputs(graph: Any, names: Iterable[str]) -> None:
    for old, new in _renamed(graph, graph.output, names):
        graph.node.append(_identity(old, new))


def _renamed(graph: Any, ports: Any, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    for port, name in zip(ports, names, strict=False):
        if all(each.name != name for each in (*graph.input, *graph.output)):
            _vacate(graph, name)
            yield port.name, name
            port.name = name


def _vacate(graph: Any, name: str) -> None:
    """Moves an inner value out of the way."""
    other = f"{name} (within the graph)"
    for names in (each for node in graph.node for each in (node.input, node.output)):
        names[:] = [other if each == name else each for each in names]
    for constant in graph.initializer:
        if constant.name == name:
            constant.name = other


def _identity(source: str, target: str) -> Any:
    import onnx

    return onnx.helper.make_node("Identity", [source], [target])
