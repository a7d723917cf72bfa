"""Runs PTX on the CPU, one thread at a time, by translating it to Python.

Every access is held to its array's bounds, and an instruction that is not modelled is an error.
"""

import math
import re
import struct

import floats
from floats import INF, add_once, f32, log

BLOCK = 256


class Product(float):
    """A rounded product that ptxas may still fuse into an add."""

    __slots__ = ("exact",)


class Gpu:
    """`ex2` and `lg2` are -1, 0 or 1 times the allowed error."""

    def __init__(self, ex2, lg2, fuse):
        self.ex2_error, self.lg2_error, self.fuse = ex2, lg2, fuse
        self.arrays = {}

    def ex2(self, x):  # Within 2 ulp of the correctly rounded result; exact at 0 and infinity.
        y = f32(2.0**x) if x < 128 else x + INF
        if x == 0 or y == 0 or not math.isfinite(y):
            return y
        ulp = 2.0 ** (max(math.frexp(y)[1], -125) - 24)
        return f32(max(y + 2 * self.ex2_error * ulp, 0))

    def lg2(self, x):  # Within 2^-22: absolute on (0.5, 2), and relative elsewhere.
        y = math.log2(x) if x > 0 else log(x)
        return f32(y + self.lg2_error * 2.0**-22 * max(1, abs(y))) if math.isfinite(y) else y

    def mul(self, a, b):
        if not self.fuse:
            return f32(a * b)
        y = Product(f32(a * b))
        y.exact = a * b
        return y

    @staticmethod
    def add(a, b, sign=1):
        if type(a) is Product:
            return add_once(a.exact, sign * b)
        return add_once(a, sign * getattr(b, "exact", b))

    def put(self, values):
        """An address above 2^32, with unmapped memory on both sides."""
        key = len(self.arrays) + 0x7F00
        self.arrays[key] = list(values)
        return key << 32

    def get(self, address):
        return self.arrays[address >> 32]

    def locate(self, address):
        array, index = self.arrays.get(address >> 32, ()), (address & 0xFFFFFFFF) >> 2
        if address & 3 or index >= len(array):
            raise SystemExit(f"FAIL: stray access at {address:#x}")
        return array, index

    def load(self, address):
        array, index = self.locate(address)
        return float(array[index])  # Memory that was never written holds None, and raises.

    def store(self, address, value):
        array, index = self.locate(address)
        array[index] = float(value)


FLOAT_OPS = {
    "add.f32": "g.add({1}, {2})", "sub.f32": "g.add({1}, {2}, -1)", "mul.f32": "g.mul({1}, {2})",
    "fma.rn.f32": "add_once({1} * {2}, {3})", "div.rn.f32": "f32(divide({1}, {2}))",
    "rcp.rn.f32": "f32(divide(1.0, {1}))", "sqrt.rn.f32": "f32(root({1}))",
    "neg.f32": "-{1}", "abs.f32": "abs({1})", "cvt.rni.f32.f32": "rint({1})",
    "ex2.approx.f32": "g.ex2({1})", "lg2.approx.f32": "g.lg2({1})",
    "cvt.rn.f32.u64": "f32(float({1}))",
    "cvt.rzi.u64.f32": "(int(min({1}, 2**64 - 1)) if {1} > 0 else 0)",
    "ld.global.f32": "g.load({1})", "cvta.to.global.u64": "{1}", "not.pred": "not {1}",
    "or.pred": "{1} or {2}", "and.pred": "{1} and {2}", "xor.pred": "bool({1}) != bool({2})",
    "mul.wide.s32": "signed({1}, 32) * signed({2}, 32) % 2**64",
    "cvt.s64.s32": "signed({1}, 32) % 2**64", "cvt.u32.u64": "{1} % 2**32", "cvt.u64.u32": "{1}",
}  # fmt: skip
INTEGER_OPS = {"add": "+", "sub": "-", "mul.lo": "*", "and": "&", "or": "|", "shl": "<<"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
PARAMETER_TYPES = {"u8": "B", "u32": "I", "u64": "Q", "f32": "f"}


def signed(x, bits):
    return x - (x >> (bits - 1) << bits)


def operand(text, bits):
    if text.startswith("["):
        base, _, offset = text[1:-1].partition("+")
        return f"({operand(base, 64)} + {int(offset or 0)}) % 2**64"
    if text.startswith("%"):
        return text.replace("%", "_").replace(".", "_")
    if text.startswith("0f"):
        return f"float('{struct.unpack('>f', bytes.fromhex(text[2:]))[0]!r}')"
    return "0" if text.endswith("_param_0") else str(int(text) % 2**bits)


def comparison(how, kind, a, b):
    if kind[0] == "s":
        a, b = (f"signed({x}, {kind[1:]})" for x in (a, b))
    if kind != "f32":
        return f"{a} {COMPARISONS[how]} {b}"
    unordered = f"({a} != {a} or {b} != {b})"
    if how == "nan":
        return unordered
    return f"{unordered + ' or' if how[2:] == 'u' else 'not ' + unordered + ' and'} " + (
        f"{a} {COMPARISONS[how[:2]]} {b}"
    )


def statement(name, rest, labels):
    if name in ("bra", "bra.uni"):
        return f"return {labels[rest]}"
    if name == "ret":
        return "return None"
    stem, _, kind = name.rpartition(".")
    bits = 1 if kind == "pred" else int(kind[1:])
    texts = re.findall(r"\[[^\]]*\]|[^\s,{}]+", rest)
    v = [operand(text, bits) for text in texts]
    if name in FLOAT_OPS:
        return f"{v[0]} = " + FLOAT_OPS[name].format(*v)
    if name == "st.global.f32":
        return f"g.store({v[0]}, {v[1]})"
    if stem in ("ld.param", "ld.param.v2"):
        layout = "<" + PARAMETER_TYPES[kind] * len(v[:-1])
        return f"{', '.join(v[:-1])}, = parameter('{layout}', params, {v[-1]})"
    if name == "mov.b32" and texts[0].startswith("%f") and texts[1].startswith("%r"):
        return f"{v[0]} = FLOAT.unpack({v[1]}.to_bytes(4, 'little'))[0]"
    if stem == "mov" and not (name == "mov.b32" and texts[1].startswith("%f")):
        return f"{v[0]} = {v[1]}"
    if stem == "selp":
        return f"{v[0]} = {v[1]} if {v[3]} else {v[2]}"
    if stem.startswith("setp."):
        return f"{v[0]} = " + comparison(stem[5:], kind, v[1], v[2])
    if stem in INTEGER_OPS and kind[0] in "sub":
        return f"{v[0]} = ({v[1]} {INTEGER_OPS[stem]} {v[2]}) % 2**{bits}"
    if stem == "div" and kind[0] == "u":
        return f"{v[0]} = {v[1]} // {v[2]}"
    raise SystemExit(f"FAIL: the instruction {name} is not modelled")


def parameter(layout, params, offset):
    if offset % struct.calcsize(layout):
        raise SystemExit("FAIL: a misaligned parameter")
    return struct.unpack_from(layout, params, offset)


class Kernel:
    """Each basic block becomes a function that returns the number of the next."""

    def __init__(self, size, body):
        self.size, self.reached, self.registers = size, set(), {}
        lines = [line.strip() for line in body.splitlines()]
        blocks, labels = [[]], {}
        for line in (line for line in lines if line and line[0] != "."):
            if line.endswith(":"):
                blocks += [[]] if blocks[-1] else []
                labels[line[:-1]] = len(blocks) - 1
            else:
                blocks[-1].append(line.rstrip(";"))
                blocks += [[]] if re.search(r"\b(bra|ret)\b", line) else []
        blocks = [block for block in blocks if block]
        self.names = sorted({"_" + name for name in re.findall(r"%((?:p|f|rs|rd|r)\d+)", body)})
        source = []
        for number, block in enumerate(blocks):
            source += [f"def block{number}():", f"  global {', '.join(self.names)}"]
            for line in block:
                guard, name, rest = re.fullmatch(r"(?:@%(\w+)\s+)?(\S+)\s*(.*)", line).groups()
                source.append(
                    f"  {f'if _{guard}: ' if guard else ''}{statement(name, rest, labels)}"
                )
            source.append(f"  return {number + 1}")
        self.registers.update(vars(floats), signed=signed, parameter=parameter)
        exec("\n".join(source), self.registers)
        self.blocks = [self.registers[f"block{i}"] for i in range(len(blocks))]

    def launch(self, gpu, threads, layout, *fields):
        """`layout` is the host's struct. Threads past the end run too, in a sample."""
        params = struct.pack(f"@{layout}0Q", *fields)
        if len(params) != self.size:
            raise SystemExit(f"FAIL: {self.size} bytes of parameters, not {len(params)}")
        grid = -(-threads // BLOCK) * BLOCK
        self.registers.update(g=gpu, params=params, _ntid_x=BLOCK)
        blank = dict.fromkeys(self.names)
        for thread in sorted({*range(min(threads + 2, grid)), grid - 1, 2**33}, reverse=True):
            self.registers.update(blank, _ctaid_x=thread // BLOCK, _tid_x=thread % BLOCK)
            block = 0
            while block is not None:
                self.reached.add(block)
                block = self.blocks[block]()


def read_kernels(path):
    with open(path, encoding="ascii") as file:
        text = re.sub(r"//.*", "", file.read())
    pattern = r"\.entry denserun_(\w+)\(\s*\.param \.align 8 \.b8 \w+\[(\d+)\]\s*\)\s*\{(.*?)\n\}"
    return {name: Kernel(int(size), body) for name, size, body in re.findall(pattern, text, re.S)}
