"""Times a call from Python beside ONNX Runtime's, on the tiny network and one thread."""

import itertools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime

import denserun

WIDTHS = (8, 64, 64, 4)
ROUNDS, CALLS = 101, 1000


def tiny_network() -> bytes:
    random = np.random.default_rng(7)
    make_node, nodes, constants, value = onnx.helper.make_node, [], [], "x"
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(WIDTHS)):
        if layer > 0:
            nodes.append(make_node("Tanh", [value], [value := f"h{layer}"]))
        weights = random.uniform(-1, 1, (inputs, outputs)) * (3 / inputs) ** 0.5
        for name, array in ((f"w{layer}", weights), (f"b{layer}", random.uniform(-1, 1, outputs))):
            constants.append(onnx.numpy_helper.from_array(array.astype(np.float32), name))
        nodes.append(make_node("Gemm", [value, f"w{layer}", f"b{layer}"], [value := f"y{layer}"]))

    def port(name: str, width: int) -> Any:
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])

    ports = [port("x", WIDTHS[0])], [port(value, WIDTHS[-1])]
    graph = onnx.helper.make_graph(nodes, "tiny", *ports, constants)
    opsets = [onnx.helper.make_opsetid("", 17)]
    return bytes(
        onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    )


def contenders(network: bytes) -> dict[str, Callable[[], Any]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    peer = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
    policy = denserun.Policy(use_environment=False).set("gpu.mode=off")
    session = denserun.Runtime(policy).open(denserun.Model.from_bytes(network))

    doubles = np.random.default_rng(1).uniform(-1, 1, (1, WIDTHS[0]))
    row = doubles.astype(np.float32)
    feed, names = {"x": row}, [output.name for output in peer.get_outputs()]
    return {
        f"ONNX Runtime {onnxruntime.__version__}, `run`": lambda: peer.run(names, feed)[0],
        "`session(row)`": lambda: session(row),
        "`session.run(row)`": lambda: session.run(row).outputs[0],
        "`session(row)`, from float64": lambda: session(doubles),
    }


def main() -> None:
    calls = contenders(tiny_network())
    peer = next(iter(calls))
    for call in calls.values():
        np.testing.assert_allclose(call(), calls[peer](), rtol=1e-4, atol=1e-5)

    # They take turns, so that a disturbance hits all alike.
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _, (name, call) in itertools.product(range(ROUNDS), calls.items()):
        times[name].append(timeit.timeit(call, number=CALLS) / CALLS * 1e6)

    print("| One row | Median, µs | Of ONNX Runtime's |\n|---|---|---|")
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} | {median / medians[peer]:.2f} |")


if __name__ == "__main__":
    main()
