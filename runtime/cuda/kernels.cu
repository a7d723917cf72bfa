// The GPU kernels. `./dev ptx` compiles them to kernels.ptx, which is what the library carries.
//
// They are kept plain enough to trust on a GPU that nobody has tested: no shared memory, shuffles
// or vector loads, and 64-bit indices. Comparisons are written so that NaN passes through, as it
// does on the CPU; fmaxf would swallow it.
//
// To compile this as host code, define what intrinsics.cuh defines and then include it.

#ifdef __CUDA__
#include "cuda/intrinsics.cuh"
#endif

namespace denserun::cuda {
namespace {

DENSERUN_DEVICE float exponential(float x) { return power_of_two(x * 1.44269504F); }
DENSERUN_DEVICE float logarithm(float x) { return log_base_two(x) * 0.693147181F; }
DENSERUN_DEVICE float at_least(float x, float lowest) { return x < lowest ? lowest : x; }
DENSERUN_DEVICE float at_most(float x, float highest) { return x > highest ? highest : x; }
DENSERUN_DEVICE float magnitude(float x) { return x < 0 ? -x : x; }
DENSERUN_DEVICE float sigmoid(float x) { return 1 / (1 + exponential(-x)); }

DENSERUN_DEVICE bool is_nan(float x) { return __builtin_isnan(x) != 0; }
DENSERUN_DEVICE bool is_whole(float x) { return __builtin_rintf(x) == x; }
DENSERUN_DEVICE float smaller(float a, float b) { return a < b || is_nan(a) ? a : b; }
DENSERUN_DEVICE float larger(float a, float b) { return a > b || is_nan(a) ? a : b; }

/// Near zero the closed form would cancel to a few digits, so the series takes over.
DENSERUN_DEVICE float hyperbolic_tangent(float x) {
  if (!(magnitude(x) < 0.125F)) return 2 * sigmoid(2 * x) - 1;
  const float square = x * x;
  return x * (1 + square * (-1.0F / 3 + square * (2.0F / 15 - square * (17.0F / 315))));
}

/// erfc(x) for x of zero or more, by Abramowitz and Stegun's formula 7.1.26: within 1.5e-7.
DENSERUN_DEVICE float error_complement(float x) {
  const float t = 1 / (1 + 0.3275911F * x);
  float series = 1.061405429F;
  series = series * t - 1.453152027F;
  series = series * t + 1.421413741F;
  series = series * t - 0.284496736F;
  series = series * t + 0.254829592F;
  return series * t * exponential(-x * x);
}

DENSERUN_DEVICE float gelu(float x) {
  const float size = at_most(magnitude(x), 10);
  return at_least(x, 0) - 0.5F * size * error_complement(0.707106781F * size);
}

/// tanh(log(1 + e)) is n / (n + 2), where n is e * (e + 2).
DENSERUN_DEVICE float mish(float x) {
  const float e = exponential(at_most(x, 20));
  const float n = e * (e + 2);
  return x * (n / (n + 2));
}

/// Takes whole turns off an angle. A turn is the sum of three floats, whose products are not
/// rounded. A float may miscount the turns by one, which a second pass puts right.
DENSERUN_DEVICE float within_a_turn(float x) {
  const float turns = -__builtin_rintf(x * 0.159154943F);
  x = __builtin_fmaf(turns, 6.28318548F, x);
  x = __builtin_fmaf(turns, -1.74845553e-7F, x);
  return __builtin_fmaf(turns, -6.86049813e-15F, x);
}

/// A sum of turns without the whole ones, in two parts so that it keeps more digits than a float.
struct Turns {
  float coarse = 0;  // A multiple of 2^-12, which adds up exactly.
  float fine = 0;

  DENSERUN_DEVICE void add(float turns) {
    const float part = turns - __builtin_rintf(turns);
    const float steps = __builtin_rintf(part * 0x1p12F) * 0x1p-12F;
    coarse += steps;
    fine += part - steps;
  }

  /// The product is rounded in a way that no compiler may fuse, and its error is added too.
  DENSERUN_DEVICE void add_product(float a, float b) {
    const float product = __builtin_fmaf(a, b, 0);
    add(product);
    add(__builtin_fmaf(a, b, -product));
  }
};

/// The same for an angle from a million on, with 168 bits of 1 / (2 pi), as Payne and Hanek do.
DENSERUN_DEVICE float far_within_a_turn(float x) {
  const float scaled = x * 0x1p-64F;  // The last of those bits would underflow.
  Turns turns;
  turns.add_product(scaled, 0xa2f983p38F);
  turns.add_product(scaled, 0x6e4e44p14F);
  turns.add_product(scaled, 0x1529fcp-10F);
  turns.add_product(scaled, 0x2757d1p-34F);
  turns.add_product(scaled, 0xf534ddp-58F);
  turns.add_product(scaled, 0xc0db62p-82F);
  turns.add_product(scaled, 0x95993cp-106F);
  const float coarse = turns.coarse - __builtin_rintf(turns.coarse);
  return __builtin_fmaf(coarse, 6.28318548F, turns.fine * 6.28318548F - coarse * 1.74845553e-7F);
}

/// Taylor's series, for x within a quarter turn of zero.
DENSERUN_DEVICE float small_sine(float x) {
  const float s = x * x;
  const float tail =
      -1.98412698e-4F + s * (2.75573192e-6F + s * (-2.50521084e-8F + s * 1.60590438e-10F));
  return x + x * s * (-1.66666667e-1F + s * (8.33333333e-3F + s * tail));
}

/// The hardware's own sine loses a digit with each digit of x.
DENSERUN_DEVICE float sine_or_cosine(float x, bool is_cosine) {
  const float angle = magnitude(x) < 1e6F ? within_a_turn(within_a_turn(x)) : far_within_a_turn(x);
  const float size = magnitude(angle);
  if (is_cosine) return small_sine(1.57079637F - size - 4.37113883e-8F);
  if (size < 1.57079637F) return small_sine(angle);
  const float mirrored = small_sine(3.14159274F - size - 8.74227766e-8F);
  return angle < 0 ? -mirrored : mirrored;
}

DENSERUN_DEVICE float round_down(float x) {
  const float nearest = __builtin_rintf(x);
  return nearest > x ? nearest - 1 : nearest;
}

DENSERUN_DEVICE float power(float a, float b) {
  if (b == 0 || a == 1) return 1;
  const float size = a == -1 ? 1 : power_of_two(b * log_base_two(magnitude(a)));
  if (!(a < 0)) return size;
  if (is_whole(b)) return is_whole(b / 2) ? size : -size;
  return __builtin_isinf(a) != 0 ? size : __builtin_nanf("");
}

DENSERUN_DEVICE float activate(Activation activation, float x) {
  using Kind = Activation::Kind;
  switch (activation.kind) {
    case Kind::kIdentity:
      break;
    case Kind::kRelu:
      return at_least(x, 0);
    case Kind::kLeakyRelu:
      return x < 0 ? activation.alpha * x : x;
    case Kind::kElu:
      return x < 0 ? activation.alpha * (exponential(x) - 1) : x;
    case Kind::kClip:
      return at_most(at_least(x, activation.alpha), activation.beta);
    case Kind::kSigmoid:
      return sigmoid(x);
    case Kind::kTanh:
      return hyperbolic_tangent(x);
    case Kind::kSoftplus:
      return at_least(x, 0) + logarithm(1 + exponential(-magnitude(x)));
    case Kind::kSilu:
      return x * sigmoid(x);
    case Kind::kGelu:
      return gelu(x);
    case Kind::kGeluTanh:
      return x * sigmoid(x * (1.5957691216F + 0.0713548163F * x * x));
    case Kind::kMish:
      return mish(x);
    case Kind::kAbs:
      return magnitude(x);
    case Kind::kExp:
      return exponential(x);
    case Kind::kLog:
      return logarithm(x);
    case Kind::kSqrt:
      return __builtin_sqrtf(x);
    case Kind::kErf:
      return x < 0 ? error_complement(-x) - 1 : 1 - error_complement(x);
    case Kind::kSin:
    case Kind::kCos:
      return sine_or_cosine(x, activation.kind == Kind::kCos);
    case Kind::kFloor:
      return round_down(x);
    case Kind::kCeil:
      return -round_down(-x);
    case Kind::kRound:
      return __builtin_rintf(x);
  }
  return x;
}

DENSERUN_DEVICE float combine(ArithmeticArguments::Kind kind, float a, float b) {
  using Kind = ArithmeticArguments::Kind;
  switch (kind) {
    case Kind::kAdd:
      return a + b;
    case Kind::kSubtract:
      return a - b;
    case Kind::kMultiply:
      return a * b;
    case Kind::kDivide:
      return a / b;
    case Kind::kPower:
      return power(a, b);
    case Kind::kMin:
      return smaller(a, b);
    case Kind::kMax:
      return larger(a, b);
    case Kind::kGreater:
      return a > b ? 1 : 0;
    case Kind::kEqual:
      return a == b ? 1 : 0;
    case Kind::kMask:
      break;
  }
  return a == 0 ? 0 : b;
}

DENSERUN_DEVICE float reduce(ReduceArguments::Kind kind, const float* x, Index first, Index width) {
  using Kind = ReduceArguments::Kind;
  float result = load(x, first);
  for (Index i = first + 1; i < first + width; ++i) {
    const float next = load(x, i);
    if (kind == Kind::kSum || kind == Kind::kMean) result += next;
    if (kind == Kind::kProduct) result *= next;
    if (kind == Kind::kMin) result = smaller(result, next);
    if (kind == Kind::kMax) result = larger(result, next);
  }
  return kind == Kind::kMean ? result / static_cast<float>(width) : result;
}

DENSERUN_DEVICE float multiply_matrices(const ArithmeticArguments& job, Index row, Index place) {
  const Index columns = job.b_width / job.depth;
  const Index a = row * job.a_width + place / columns * job.depth;
  const Index b = row * job.b_width + place % columns;
  float sum = 0;
  for (Index i = 0; i < job.depth; ++i) sum += load(job.a, a + i) * load(job.b, b + i * columns);
  return sum;
}

}  // namespace

DENSERUN_KERNEL void denserun_activate(ActivateArguments job) {
  const Index index = thread_index();
  const Index row = index / job.width;
  const Index column = index % job.width;
  if (row >= job.rows) return;
  float value = load(job.x, row * job.x_stride + column);
  if (job.scale != nullptr) value *= load(job.scale, column);
  if (job.shift != nullptr) value += load(job.shift, column);
  store(job.y, index, activate(job.activation, value));
}

DENSERUN_KERNEL void denserun_arithmetic(ArithmeticArguments job) {
  const Index index = thread_index();
  const Index row = index / job.width;
  if (row >= job.rows) return;
  if (job.depth > 0) return store(job.y, index, multiply_matrices(job, row, index % job.width));
  const float a = load(job.a, job.a_width == 1 ? row : index);
  const float b = load(job.b, job.b_width == 1 ? row : index);
  store(job.y, index, combine(job.kind, a, b));
}

DENSERUN_KERNEL void denserun_softmax(SoftmaxArguments job) {
  const Index row = thread_index();
  if (row >= job.rows) return;
  const Index first = row * job.width;
  const Index last = first + job.width;
  float largest = load(job.x, first);
  for (Index i = first; i < last; ++i) largest = at_least(largest, load(job.x, i));
  float sum = 0;
  for (Index i = first; i < last; ++i) sum += exponential(load(job.x, i) - largest);
  for (Index i = first; i < last; ++i) {
    const float shifted = load(job.x, i) - largest;
    store(job.y, i, job.logarithm ? shifted - logarithm(sum) : exponential(shifted) / sum);
  }
}

DENSERUN_KERNEL void denserun_argmax(ArgMaxArguments job) {
  const Index row = thread_index();
  if (row >= job.rows) return;
  Index best = 0;
  float largest = load(job.x, row * job.width);
  for (Index column = 1; column < job.width && !is_nan(largest); ++column) {
    const float score = load(job.x, row * job.width + column);
    if (score <= largest) continue;
    best = column;
    largest = score;
  }
  store(job.y, row, static_cast<float>(best));
}

DENSERUN_KERNEL void denserun_copy(CopyArguments job) {
  const Index index = thread_index();
  const Index row = index / job.width;
  const Index column = index % job.width;
  if (row >= job.rows) return;
  const Index source =
      job.columns == nullptr ? column : static_cast<Index>(load(job.columns, column));
  store(job.y, row * job.y_stride + column, load(job.x, row * job.x_stride + source));
}

DENSERUN_KERNEL void denserun_reduce(ReduceArguments job) {
  const Index row = thread_index();
  if (row < job.rows) store(job.y, row, reduce(job.kind, job.x, row * job.width, job.width));
}

DENSERUN_KERNEL void denserun_layer_norm(LayerNormArguments job) {
  const Index row = thread_index();
  if (row >= job.rows) return;
  const Index first = row * job.width;
  const Index last = first + job.width;
  const float centre =
      job.centred ? reduce(ReduceArguments::Kind::kMean, job.x, first, job.width) : 0;
  float squares = 0;
  for (Index i = first; i < last; ++i) {
    const float distance = load(job.x, i) - centre;
    squares += distance * distance;
  }
  const float deviation = __builtin_sqrtf(squares / static_cast<float>(job.width) + job.epsilon);
  for (Index i = first; i < last; ++i) store(job.y, i, (load(job.x, i) - centre) / deviation);
}

DENSERUN_KERNEL void denserun_lookup(LookupArguments job) {
  const Index index = thread_index();
  const Index row = index / job.width;
  if (row >= job.rows) return;
  const auto count = static_cast<float>(job.entries);
  const float whole = __builtin_rintf(load(job.indices, row));
  float value = __builtin_nanf("");
  if (whole >= -count && whole < count) {
    const auto entry = static_cast<Index>(whole < 0 ? whole + count : whole);
    value = load(job.table, entry * job.width + index % job.width);
  }
  store(job.y, index, value);
}

}  // namespace denserun::cuda
