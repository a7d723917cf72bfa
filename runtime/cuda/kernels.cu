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

/// Near zero the closed form would cancel to a few digits, so the series takes over.
DENSERUN_DEVICE float hyperbolic_tangent(float x) {
  if (!(magnitude(x) < 0.125F)) return 2 * sigmoid(2 * x) - 1;
  const float square = x * x;
  return x * (1 + square * (-1.0F / 3 + square * (2.0F / 15 - square * (17.0F / 315))));
}

/// Uses Abramowitz and Stegun's formula 7.1.26 for erfc, which is within 1.5e-7.
DENSERUN_DEVICE float gelu(float x) {
  const float size = at_most(magnitude(x), 10);
  const float t = 1 / (1 + 0.23164189F * size);
  float series = 1.061405429F;
  series = series * t - 1.453152027F;
  series = series * t + 1.421413741F;
  series = series * t - 0.284496736F;
  series = series * t + 0.254829592F;
  return at_least(x, 0) - 0.5F * size * series * t * exponential(-0.5F * size * size);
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
  }
  return x;
}

DENSERUN_DEVICE float combine(ArithmeticArguments::Kind kind, float a, float b) {
  using Kind = ArithmeticArguments::Kind;
  if (kind == Kind::kAdd) return a + b;
  if (kind == Kind::kSubtract) return a - b;
  return kind == Kind::kMultiply ? a * b : a / b;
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
  for (Index column = 1; column < job.width && __builtin_isnan(largest) == 0; ++column) {
    const float score = load(job.x, row * job.width + column);
    if (score <= largest) continue;
    best = column;
    largest = score;
  }
  store(job.y, row, static_cast<float>(best));
}

}  // namespace denserun::cuda
