"""Runs every kernel of the shipped PTX on the CPU, and holds it to a reference in doubles.

    check.py runtime/cuda/kernels.ptx [-v]

The simulator runs the kernels' source, and so would not see what the compiler made of it. Here
ex2.approx and lg2.approx are exact and at both ends of the error that the PTX ISA allows, and the
products that ptxas may fuse into a sum are fused and not.
"""

import random
import sys

from floats import HUGE, INF, NAN, TINY, f32, rint
from machine import Gpu, read_kernels
from reference import (
    ACTIVATIONS,
    OPERATORS,
    activation,
    argmax,
    layer_norm,
    reduction,
    rounded,
    softmax,
)

SIZES = [0, 2.0**-149, 1e-40, TINY, 1e-20, 1e-7, 0.124999, 0.125, 0.5, 0.9999999, 1, 1.0000001, 2,
         2.5, 3, 10, 10.001, 17, 20, 20.001, 44, 87.3, 88.7, 89, 103.5, 2**24 - 1, 2**24 + 2, 1e13,
         1e20, HUGE, INF]  # fmt: skip
SPECIAL = [NAN] + [f32(sign * float(size)) for size in SIZES for sign in (1, -1)]
SHAPES = [(1, 1), (3, 2), (5, 3), (2, 4), (3, 5), (2, 6), (3, 7), (2, 9), (2, 257), (259, 3)]


class Check:
    def __init__(self, kernels):
        self.kernels, self.shares, self.failures = kernels, {}, []
        self.values = self.excused = 0
        self.random, self.gpu = random.Random(1), None

    def numbers(self, count, scale=4.0, shift=0.0):
        return [f32(self.random.gauss(shift, scale)) for _ in range(count)]

    def compare(self, name, address, answers, inputs):
        for y, (value, tolerance), x in zip(self.gpu.get(address), answers, inputs, strict=True):
            self.values += 1
            self.excused += tolerance == INF and y is not None
            if y is None or value is None:
                share = 0 if y is value else INF
            elif tolerance == INF or y == value or (y != y and value != value):
                share = 0
            else:
                share = abs(y - value) / tolerance if tolerance > 0 else INF
            if not share <= 1:
                self.failures.append(f"{name}({x!r:.80}) is {y}, not {value} +- {tolerance:.3g}")
            self.shares[name] = max(self.shares.get(name, 0), share if share == share else INF)

    def activate(self):
        gpu, launch = self.gpu, self.kernels["activate"].launch
        x = SPECIAL + self.numbers(300) + self.numbers(100, 0.2) + self.numbers(101, 40)
        x += [each for exponent in range(5, 38) for each in self.numbers(3, 10.0**exponent)]
        for kind, name in enumerate(ACTIVATIONS):
            alpha, beta = {"leaky_relu": (f32(0.01), 0), "elu": (1.5, 0), "clip": (-1, 6)}.get(
                name, (0, 0)
            )
            y = gpu.put(x)
            launch(gpu, len(x), "7QIff", y, 3, 0, 0, y, len(x) // 3, 3, kind, alpha, beta)
            self.compare(name, y, [activation(name, v, alpha, beta) for v in x], x)
        for rows, width in SHAPES:
            x, scale, shift = map(self.numbers, (rows * (width + 1) - 1, width, width))
            y = gpu.put([None] * (rows * width))
            launch(gpu, rows * width, "7QIff", gpu.put(x), width + 1, gpu.put(scale),
                   gpu.put(shift), y, rows, width, 0, 0, 0)  # fmt: skip
            terms = [(x[r * (width + 1) + c] * scale[c], shift[c])
                     for r in range(rows) for c in range(width)]  # fmt: skip
            answers = [rounded(a + b, 0, 2 * abs(a) + abs(b), 2) for a, b in terms]
            self.compare("affine", y, answers, terms)

    def arithmetic(self):
        gpu = self.gpu
        for kind, (name, operator) in enumerate(OPERATORS.items()):
            some = SPECIAL if name == "power" else SPECIAL[::5] + [0.0, INF, -INF]
            cases = [(some, 1, some * len(some), len(some), len(some))]
            cases += [(self.numbers(7 * 37), 37, self.numbers(7), 1, 7)]
            cases += [([abs(v) for v in self.numbers(261)], 9, self.numbers(261), 9, 29)]
            for a, a_width, b, b_width, rows in cases:
                width = max(a_width, b_width)
                y = gpu.put([None] * (rows * width))
                self.kernels["arithmetic"].launch(
                    gpu,
                    rows * width,
                    "7QI",
                    gpu.put(a),
                    a_width,
                    gpu.put(b),
                    b_width,
                    y,
                    rows,
                    width,
                    kind,
                )
                pairs = [(a[i * a_width // width], b[i * b_width // width]) if a_width == b_width
                         else (a[i // width], b[i]) if a_width == 1 else (a[i], b[i // width])
                         for i in range(rows * width)]  # fmt: skip
                self.compare(name, y, [operator(*pair) for pair in pairs], pairs)

    def by_rows(self, rows):
        width = len(rows[0])

        def run(name, kernel, outputs, layout, extra, answer):
            x, y = self.gpu.put(sum(rows, [])), self.gpu.put([None] * (len(rows) * outputs))
            self.kernels[kernel].launch(self.gpu, len(rows), layout, x, y, len(rows), width, *extra)
            inputs = [row for row in rows for _ in range(outputs)]
            self.compare(name, y, [each for row in rows for each in answer(row)], inputs)

        run("argmax", "argmax", 1, "4Q", (), lambda row: [argmax(row)])
        for kind, name in enumerate(("sum", "mean", "product", "row_min", "row_max")):
            run(name, "reduce", 1, "4QI", (kind,), lambda row, k=kind: [reduction(k, row)])
        for flag in (False, True):
            run("log_softmax" if flag else "softmax", "softmax", width, "4Q?", (flag,),
                lambda row, f=flag: softmax(row, f))  # fmt: skip
            run("layer_norm" if flag else "rms_norm", "layer_norm", width, "4Qf?", (1e-5, flag),
                lambda row, f=flag: layer_norm(row, f32(1e-5), f))  # fmt: skip

    def row_kernels(self):
        for count, width in SHAPES:
            scale, shift = self.random.choice([(1, 0), (30, 0), (1, 1000), (1e-3, 0)])
            self.by_rows([self.numbers(width, scale, shift) for _ in range(count)])
        few = [NAN, INF, -INF, 0.0, -0.0, 1.0, 2.0**-149, f32(1e30), -HUGE]
        self.by_rows([[a, b] for a in few for b in few])
        self.by_rows([[v if i == at else 1.0 for i in range(6)] for v in few for at in range(6)])

    def moves(self):
        gpu = self.gpu
        for rows, width in SHAPES:
            x = self.numbers(rows * width)
            picks = [float(self.random.randrange(width)) for _ in range(width)]
            for stride, columns in ((width, None), (0, None), (width, picks)):
                y = gpu.put([None] * (rows * (width + 1)))
                self.kernels["copy"].launch(gpu, rows * width, "7Q", gpu.put(x), stride,
                                            gpu.put(columns) if columns else 0, y, width + 1, rows,
                                            width)  # fmt: skip
                sources = [int(c) for c in columns or range(width)]
                answers = [(None if c == width else x[r * stride + sources[c]], 0)
                           for r in range(rows) for c in range(width + 1)]  # fmt: skip
                self.compare("copy", y, answers, answers)
        indices, table = SPECIAL + [i / 2 for i in range(-17, 18)], self.numbers(7 * 3)
        y = gpu.put([None] * (len(indices) * 3))
        self.kernels["lookup"].launch(gpu, len(indices) * 3, "6Q", gpu.put(indices),
                                      gpu.put(table), 7, y, len(indices), 3)  # fmt: skip
        answers = [(table[int(rint(i)) % 7 * 3 + c] if -7 <= rint(i) < 7 else NAN, 0)
                   for i in indices for c in range(3)]  # fmt: skip
        self.compare("lookup", y, answers, [i for i in indices for _ in range(3)])


def main(path, *flags):
    kernels = read_kernels(path)
    check = Check(kernels)
    for mode in ((0, 0, False), (1, 1, True), (-1, -1, False), (1, -1, False), (-1, 1, True)):
        check.gpu = Gpu(*mode)
        for cases in (check.activate, check.arithmetic, check.row_kernels, check.moves):
            cases()
    unused = [name for name, kernel in kernels.items() if not kernel.reached]
    failures = list(dict.fromkeys(check.failures)) + [f"{name} has no cases" for name in unused]
    print(*failures[:30], sep="\n", end="\n" if failures else "")
    if "-v" in flags:
        for name, share in check.shares.items():
            print(f"{name:12} {share:.3f}")
        for name, kernel in kernels.items():
            print(f"{name:12} {len(kernel.reached)} of {len(kernel.blocks)} blocks reached")
    worst = max(check.shares, key=check.shares.get)
    print(f"{len(kernels)} kernels, {check.values} values ({check.excused} with no bound), "
          f"{len(failures)} wrong; the largest share of a tolerance is in {worst}")  # fmt: skip
    print(f"{check.shares[worst]:.3f}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
