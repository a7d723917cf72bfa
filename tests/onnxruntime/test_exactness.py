"""Random graphs of integers and doubles, on extreme values: a row is ONNX's, or it is refused."""

import math
import random

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import denserun

SIGNED = [np.int64, np.int32]
INTEGER_TYPES = [*SIGNED, np.uint8, np.int16, np.uint32, np.uint64]
EDGES = [
    0,
    1,
    2,
    3,
    7,
    255,
    1000,
    8191,
    2**23,
    2**24 + 1,
    10**9,
    2**31 - 1,
    2**53 + 1,
    2**63 - 1,
    2**64 - 1,
]
REALS = [
    0,
    0.1,
    0.5,
    1,
    2.5,
    3600,
    2**24 + 1,
    1_790_000_000.25,
    1e15,
    2.0**63,
    1e300,
    math.inf,
    math.nan,
]


def extreme(dtype, dice):
    if np.issubdtype(dtype, np.floating):
        with np.errstate(over="ignore"):
            return dtype(dice.choice(REALS) * dice.choice([1, 1, -1]))
    limits = np.iinfo(dtype)
    value = dice.choice(EDGES) * dice.choice([1, 1, -1]) - dice.choice([0, 0, 1])
    return dtype(min(max(value, limits.min), limits.max))


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class RandomGraph:
    """Its values are columns. The last is the output."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        first = self.dice.choice([*SIGNED, np.float64] * 3 + INTEGER_TYPES)
        self.inputs = {"a": first, "b": self.dice.choice([first, np.float32, np.float64])}
        self.types = dict(self.inputs)
        self.nodes, self.constants = [], []
        self.last = "a"
        # Reals that follow a layer are float32, as its outputs are, so only integers do here.
        self.has_layer = False
        if first not in [*SIGNED, np.float64]:
            self.cast()
        for _ in range(self.dice.randint(2, 6)):
            self.dice.choice([self.binary] * 4 + [self.unary, self.cast, self.choose, self.join])()

    def add(self, op_type, inputs, dtype, **attributes):
        self.last = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [self.last], **attributes))
        self.types[self.last] = dtype
        return self.last

    def operand(self, dtype):
        alike = [name for name, own in self.types.items() if own == dtype]
        if self.dice.random() < 0.4:
            return self.dice.choice(alike)
        name = f"c{len(self.constants)}"
        self.constants.append(
            onnx.numpy_helper.from_array(np.array(extreme(dtype, self.dice)), name)
        )
        return name

    def binary(self):
        dtype = self.types[self.last]
        op_type = self.dice.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        needs_fmod = dtype == np.float64 or self.dice.random() < 0.5
        operands = self.dice.sample([self.last, self.operand(dtype)], 2)
        self.add(
            op_type, operands, dtype, **({"fmod": 1} if op_type == "Mod" and needs_fmod else {})
        )

    def unary(self):
        dtype = self.types[self.last]
        op_types = ["Abs", "Sign"] + ["Neg"] * (np.dtype(dtype).kind != "u")
        self.add(
            self.dice.choice(op_types + ["Floor", "Round"] * (dtype == np.float64)),
            [self.last],
            dtype,
        )

    def cast(self):
        dtype = self.dice.choice(SIGNED + [np.float64] * (0 if self.has_layer else 2))
        self.add("Cast", [self.last], dtype, to=code_of(dtype))

    def choose(self):
        x, dtype = self.last, self.types[self.last]
        test = self.add(
            self.dice.choice(["Less", "Equal", "GreaterOrEqual"]), [x, self.operand(dtype)], bool
        )
        self.add("Where", [test, x, self.operand(dtype)], dtype)

    def join(self):
        """Brings in the other input, as it is or as an integer that a layer has decided."""
        x, dtype = self.last, self.types[self.last]
        other = "b"
        if self.inputs["b"] == np.float32 and dtype != np.float64 and self.dice.random() < 0.7:
            self.has_layer = True
            weights = f"c{len(self.constants)}"
            self.constants.append(onnx.numpy_helper.from_array(np.float32([[-1, 1]]), weights))
            other = self.add("ArgMax", [self.add("MatMul", ["b", weights], None)], np.int64, axis=1)
        other = self.add("Cast", [other], dtype, to=code_of(dtype))
        self.add(self.dice.choice(["Add", "Mul", "Sub"]), [x, other], dtype)

    def model(self):
        def port(name):
            return helper.make_tensor_value_info(name, code_of(self.types[name]), ["N", 1])

        graph = helper.make_graph(
            self.nodes, "g", [port("a"), port("b")], [port(self.last)], self.constants
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def is_defined(self, values):
        """ONNX leaves open a division by zero, and a quotient or cast beyond its type."""
        for node in self.nodes:
            dtype = self.types[node.output[0]]
            first, *others = (values[name].flat[0].item() for name in node.input)
            if node.op_type == "ArgMax" and math.isnan(first):
                return False
            if dtype not in INTEGER_TYPES:
                continue
            limits = np.iinfo(dtype)
            if node.op_type in ("Div", "Mod") and (
                others[0] == 0 or (first, *others) == (limits.min, -1)
            ):
                return False
            if (
                node.op_type == "Cast"
                and isinstance(first, float)
                and not limits.min - 1 < first < limits.max + 1
            ):
                return False
        return True


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_row_is_exact_or_refused():
    runtime = denserun.Runtime(denserun.Policy().set("gpu.mode=off"))
    defined = answered = 0
    for seed in range(4000):
        graph = RandomGraph(seed)
        model = graph.model()
        try:
            session = runtime.open(denserun.Model.from_bytes(model.SerializeToString()))
        except (denserun.UnsupportedModelError, denserun.BadModelError):
            session = None
        reference = ReferenceEvaluator(model)
        for _ in range(8):
            row = {
                name: np.array([[extreme(dtype, graph.dice)]])
                for name, dtype in graph.inputs.items()
            }
            values = reference.run(None, row, intermediate=True)
            if not graph.is_defined(values):
                continue
            defined += 1
            try:
                found = session(row) if session else None
            except denserun.InvalidArgumentError as error:
                assert str(error).startswith("row 1: ")
                continue
            if found is not None:
                answered += 1
                story = f"seed {seed}, {row}\n{onnx.printer.to_text(model.graph)}"
                np.testing.assert_array_equal(found, values[graph.last], story)
    print(f"{answered} of {defined} rows were answered")
    assert answered > 0.9 * defined


def by_a_layer(branch):
    return f"""s = MatMul(b, one) c = Greater(s, zero)
               y = If(c) <then_branch = t () => (int64[1, 1] r) {{ {branch} }},
                          else_branch = e () => (int64[1, 1] q) {{ q = Cast <to = 7> (b) }}>"""


@pytest.mark.parametrize(
    ("body", "a", "b", "expected"),
    [
        (
            "i = Cast <to = 7> (b) r = Gather(rates, i) p = Mul(a, r) y = Cast <to = 7> (p)",
            1e3,
            0,
            700,
        ),
        (
            "i = Cast <to = 7> (b) r = Gather(rates, i) p = Sub(r, a) y = Cast <to = 7> (p)",
            2**40,
            1,
            3,
        ),
        (by_a_layer("h = Div(a, hour) r = Cast <to = 7> (h)"), 7199.9999, 1, 1),
        (
            "c = Equal(b, zero) q = Div(one, b) i = Cast <to = 7> (q) y = Where(c, none, i)",
            0,
            0,
            -1,
        ),
        (
            "c = IsNaN(a) i = Cast <to = 6> (a) j = Cast <to = 7> (i) y = Where(c, none, j)",
            math.nan,
            0,
            -1,
        ),
        (
            "c = IsNaN(b) s = MatMul(b, one) k = ArgMax <axis = 1> (s) y = Where(c, none, k)",
            0,
            math.nan,
            -1,
        ),
    ],
)
def test_tables_of_doubles_and_guarded_values(body, a, b, expected):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (double[1, 1] a, float[1, 1] b) => (int64[1, 1] y)
        <double[2] rates = {{0.7, {2**40 + 3}}}, double hour = {{3600}}, float[1, 1] one = {{1}},
         float zero = {{0}}, int64 none = {{-1}}> {{ {body} }}""")
    runtime = denserun.Runtime(denserun.Policy().set("gpu.mode=off"))
    session = runtime.open(denserun.Model.from_bytes(model.SerializeToString()))
    assert session(np.float64([[a]]), np.float32([[b]])).item() == expected
