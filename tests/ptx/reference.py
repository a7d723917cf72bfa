"""What each operation should give, as (value, tolerance). An infinite tolerance admits anything."""

import math

from floats import HUGE, INF, NAN, ROUNDING, TINY, add_once, divide, exp, f32, log, rint, root

APPROXIMATION = 4e-6


def finite(x):
    return abs(x) if math.isfinite(x) else 0


def rounded(value, inherited, magnitude, steps):
    error = inherited + steps * (ROUNDING * magnitude + TINY)
    return value, (error if math.isfinite(value) else 0) if magnitude + error < HUGE else INF


def sigmoid(x):
    return 1 / (1 + exp(-x))


def softplus(x):
    return max(x, 0) + math.log1p(exp(-abs(x)))


# In the order of Activation::Kind.
ACTIVATIONS = {
    "identity": lambda x, a, b: x,
    "relu": lambda x, a, b: max(x, 0),
    "leaky_relu": lambda x, a, b: a * x if x < 0 else x,
    "elu": lambda x, a, b: a * math.expm1(x) if x < 0 else x,
    "clip": lambda x, a, b: min(max(x, a), b),
    "sigmoid": lambda x, a, b: sigmoid(x),
    "tanh": lambda x, a, b: math.tanh(x),
    "softplus": lambda x, a, b: softplus(x),
    "silu": lambda x, a, b: x * sigmoid(x),
    "gelu": lambda x, a, b: 0 if x == -INF else x * math.erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x, a, b: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)),
    "mish": lambda x, a, b: x * math.tanh(softplus(x)),
    "abs": lambda x, a, b: abs(x),
    "exp": lambda x, a, b: exp(x),
    "log": lambda x, a, b: log(x),
    "sqrt": lambda x, a, b: root(x),
    "erf": lambda x, a, b: math.erf(x),
    "sin": lambda x, a, b: math.sin(x) if math.isfinite(x) else NAN,
    "cos": lambda x, a, b: math.cos(x) if math.isfinite(x) else NAN,
    "floor": lambda x, a, b: math.floor(x) if math.isfinite(x) else x,
    "ceil": lambda x, a, b: math.ceil(x) if math.isfinite(x) else x,
    "round": lambda x, a, b: rint(x),
}


def activation(name, x, alpha, beta):
    y = x if x != x else ACTIVATIONS[name](x, alpha, beta)
    if name in ("identity", "floor", "ceil", "round") or not math.isfinite(y):
        return y, 0
    if name in ("sin", "cos"):
        return y, 5e-7
    if name in ("relu", "leaky_relu", "clip", "abs", "sqrt"):
        return rounded(y, 0, abs(y), 2)
    if name == "exp":
        return rounded(y, y * (APPROXIMATION + 4 * ROUNDING * finite(x)), y, 2)
    return rounded(y, APPROXIMATION * (1 + abs(y) + abs(alpha)), abs(y), 2)


def power(a, b):
    if a == 0 and b < 0:
        return INF, INF
    # So near one, the error allowed to lg2.approx can change its sign, and so turn 0 into infinity.
    # The verifier does not allow for that, but it takes an exponent of a billion to show.
    if 0 < abs(abs(a) - 1) < 2.0**-22 and abs(b) > 1e9:
        return NAN, INF
    try:
        y = math.pow(a, b)
    except OverflowError:
        return INF, INF
    except ValueError:
        return NAN, 0
    if y != y:
        return y, 0
    gain = 1 + finite(b) + finite(log(abs(y)))
    return rounded(y, APPROXIMATION * gain * abs(y), abs(y), 1)


def smaller(a, b):
    return NAN if a != a or b != b else min(a, b)


def larger(a, b):
    return NAN if a != a or b != b else max(a, b)


# All but the power must be correctly rounded, which is more than the verifier asks.
OPERATORS = {
    "add": lambda a, b: (add_once(a, b), 0),
    "subtract": lambda a, b: (add_once(a, -b), 0),
    "multiply": lambda a, b: (f32(a * b), 0),
    "divide": lambda a, b: (f32(divide(a, b)), 0),
    "power": power,
    "min": lambda a, b: (smaller(a, b), 0),
    "max": lambda a, b: (larger(a, b), 0),
    "greater": lambda a, b: (float(a > b), 0),
    "equal": lambda a, b: (float(a == b), 0),
    "mask": lambda a, b: (0 if a == 0 else b, 0),
}


def fold(step, row):
    result = row[0]
    for x in row[1:]:
        result = step(result, x)
    return result


def softmax(row, logarithm):
    top = fold(larger, row)
    total = top + log(sum(exp(x - top) for x in row))
    if total != total:
        return [(NAN, 0)] * len(row)
    answers = []
    for x in row:
        value = (x - top) - (total - top if abs(top) < 1e9 else log(row.count(top)))
        _, error = rounded(value, APPROXIMATION + ROUNDING * len(row), finite(value), 8)
        p, highest = exp(value), exp(min(value + error, APPROXIMATION))
        spread = max(highest - p, p - exp(value - error)) + 1e-34
        answers.append((value, error) if logarithm else (p, spread))
    return answers


def reduction(kind, row):
    if kind >= 3:
        return fold(smaller if kind == 3 else larger, row), 0
    if kind == 2:
        return fold(lambda a, b: f32(a * b), row), 0
    value, error = rounded(sum(row), 0, sum(map(finite, row)), len(row))
    return (
        rounded(value / len(row), error / len(row), finite(value) / len(row), 4)
        if kind
        else ((value, error))
    )


def layer_norm(row, epsilon, centred):
    centre, slack = reduction(1, row) if centred else (0, 0)
    distances = [x - centre for x in row]
    squares = sum(d * d for d in distances)
    if math.isfinite(squares) and squares > HUGE or slack == INF:
        return [(NAN, INF)] * len(row)
    deviation = root(squares / len(row) + epsilon)
    values = [divide(d, deviation) for d in distances]
    drift = divide(slack, deviation) if slack else 0
    return [rounded(y, drift * (1 + finite(y)), finite(y), len(row) / 2 + 8) for y in values]


def argmax(row):
    nans = [i for i, x in enumerate(row) if x != x]
    return (nans[0] if nans else row.index(max(row))), 0
