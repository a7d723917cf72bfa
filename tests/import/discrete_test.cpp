// Comparisons and casts give what ONNX's own steps give in fp32, whatever the importer rewrites.

#include <cmath>
#include <random>

#include "api/internals.hpp"
#include "denserun/runtime.hpp"
#include "testing/checks.hpp"
#include "testing/networks.hpp"
#include "testing/onnx_checks.hpp"

namespace denserun::testing {
namespace {

using Integers = std::vector<std::int64_t>;

/// A chain of operators on a single column, with what each makes of the rows as it is written.
class Chain {
 public:
  explicit Chain(std::uint32_t seed) : random_(seed) {
    for (int i = -100; i <= 100; ++i) input_.push_back(static_cast<float>(i));
    for (const float each : random_floats(50, seed, 10)) input_.push_back(each);
    values_ = input_;
    for (std::size_t steps = 1 + random_() % 5; steps > 0; --steps) add_step();
    add_decision();
  }

  [[nodiscard]] const OnnxWriter& file() const { return file_; }
  [[nodiscard]] const Floats& input() const { return input_; }
  [[nodiscard]] Integers answers() const { return {values_.begin(), values_.end()}; }

 private:
  std::string constant(float value, const OnnxWriter::Dims& dims = {}) {
    const std::string name = cat('c', names_++);
    file_.floats(name, dims, {value});
    return name;
  }

  void add(const std::string& op_type, const OnnxWriter::Names& inputs, auto meaning,
           const OnnxWriter::Attributes& attributes = {}) {
    last_ = cat('v', names_++);
    file_.node(op_type, inputs, last_, attributes);
    for (float& value : values_) value = static_cast<float>(meaning(value));
  }

  void add_step() {
    constexpr std::array kConstants{10.0F, 41.0F, 3.0F, 0.1F, -7.0F, 255.0F, 0.5F, 1.7F};
    const float c = kConstants[random_() % kConstants.size()];
    const std::string x = last_;
    switch (random_() % 12) {
      case 0:
        return add("Add", {x, constant(c)}, [&](float v) { return v + c; });
      case 1:
        return add("Sub", {x, constant(c)}, [&](float v) { return v - c; });
      case 2:
        return add("Sub", {constant(c), x}, [&](float v) { return c - v; });
      case 3:
      case 4:
        return add("Mul", {constant(c), x}, [&](float v) { return c * v; });
      case 5:
        return add("Neg", {x}, [](float v) { return -v; });
      case 6:
        // A product of one term has no order to round in, and then no bias either.
        add("MatMul", {x, constant(c, {1, 1})}, [&](float v) { return v * c; });
        return add("Div", {last_, constant(3)}, [](float v) { return v / 3; });
      case 7:
        return add("Mean", {x, x, constant(c)}, [&](float v) { return (v + v + c) / 3; });
      case 8:
        add("Abs", {x}, [](float v) { return std::abs(v); });
        return add("Celu", {last_}, [](float v) { return v; }, {{"alpha", std::abs(c)}});
      default:
        return add("Div", {x, constant(c)}, [&](float v) { return v / c; });
    }
  }

  /// The threshold is a value that some row has, so the last bit decides.
  void add_decision() {
    const float edge = values_[random_() % values_.size()];
    const OnnxWriter::Names both{last_, constant(edge)};
    const bool fits_fp32 = std::ranges::all_of(values_, [](float v) { return std::abs(v) < 1e7F; });
    switch (random_() % (fits_fp32 ? 6 : 4)) {
      case 0:
        add("Greater", both, [&](float v) { return v > edge; });
        break;
      case 1:
        add("LessOrEqual", both, [&](float v) { return v <= edge; });
        break;
      case 2:
        add("Equal", both, [&](float v) { return v == edge; });
        break;
      case 3:
        add("Less", both, [&](float v) { return v < edge; });
        break;
      default:
        add("Cast", {last_}, [](float v) { return std::trunc(v); }, {{"to", 7}});
    }
    file_.node("Identity", {last_}, "y");
  }

  std::mt19937 random_;
  OnnxWriter file_ = from({0, 1});
  std::string last_ = "x";
  int names_ = 0;
  Floats input_;
  Floats values_;
};

TEST_CASE("comparisons and casts give the same results before and after the importer's rewrites") {
  const Runtime cpu(Policy().set("gpu.mode=off"));
  const Runtime gpu(Policy().set("gpu.isolation=thread").set("verify.mode=off"));
  std::size_t gpu_rows = 0;
  std::size_t rows_in_floats = 0;
  for (std::uint32_t seed = 1; seed <= 400; ++seed) {
    const Chain chain(seed);
    const Model model = chain.file().load();
    INFO("seed ", seed, "\n", model.describe());
    if (!Internals::loaded_form(model)->plan.is_host_only()) rows_in_floats += chain.input().size();
    for (const Runtime* runtime : {&cpu, &gpu}) {
      const Session session = runtime->open(model);
      session.wait_ready();
      Integers answers(chain.input().size());
      gpu_rows += session.run(chain.input(), answers).gpu_rows;
      CHECK(answers == chain.answers());
    }
  }
  CHECK(rows_in_floats > 60'000);
  CHECK(gpu_rows > rows_in_floats * 4 / 5);
}

Floats float_answers(const OnnxWriter& file, const Floats& input) {
  Floats output(input.size());
  Runtime(Policy().set("gpu.mode=off")).open(file.load()).run(input, output);
  return output;
}

TEST_CASE("a division stays one, unless a dense layer absorbs it") {
  const OnnxWriter divided = from({0, 1}).floats("ten", {}, {10}).floats("w", {1, 1}, {3});
  CHECK(float_answers(OnnxWriter(divided).node("Div", {"x", "ten"}, "y"), {9}) == Floats{0.9F});
  const Model absorbed =
      OnnxWriter(divided).node("Div", {"x", "ten"}, "d").node("MatMul", {"d", "w"}, "y").load();
  check_mentions(absorbed.describe(), "#1 = #0: dense 1 -> 1\noutput");
}

TEST_CASE("scores that a scale makes equal tie in an argmax") {
  const float below = std::nextafter(3.9F, 0.0F);
  REQUIRE(below * 0.3F + 100 == 3.9F * 0.3F + 100);
  check_output(from({0, 2})
                   .floats("scale", {}, {0.3F})
                   .floats("up", {}, {100})
                   .node("Mul", {"x", "scale"}, "scaled")
                   .node("Add", {"scaled", "up"}, "raised")
                   .node("Sub", {"raised", "up"}, "scores")
                   .node("ArgMax", {"scores"}, "y", {{"axis", 1}})
                   .load(),
               {1e-6F, 2e-6F, below, 3.9F}, {0, 0});
}

TEST_CASE("a negated zero keeps its sign") {
  const OnnxWriter file = from({0, 1}).node("Neg", {"x"}, "n").node("Reciprocal", {"n"}, "y");
  CHECK(float_answers(file, {0}) == Floats{-kInfinity});
}

TEST_CASE("a running sum adds its terms in order") {
  const Floats terms = random_floats(40, 3);
  Floats totals(terms.size());
  std::partial_sum(terms.begin(), terms.end(), totals.begin());
  CHECK(float_answers(from({0, 40}).integer("axis", 1).node("CumSum", {"x", "axis"}, "y"), terms) ==
        totals);
}

TEST_CASE("a power of constant integers is exact beyond fp32") {
  check_output(from({0, 1})
                   .integer("three", 3)
                   .integer("twenty", 20)
                   .integer("nearly", 3'486'784'400)
                   .node("Pow", {"three", "twenty"}, "power")
                   .node("Sub", {"power", "nearly"}, "one")
                   .node("Cast", {"one"}, "real", {{"to", 1}})
                   .node("Add", {"x", "real"}, "y")
                   .load(),
               {0}, {1});
}

TEST_CASE("a cast to 16 bits rounds, so that a comparison sees what ONNX's does") {
  const auto through = [](int type, const Floats& input) {
    return float_answers(from({0, 1})
                             .node("Cast", {"x"}, "half", {{"to", type}})
                             .node("Cast", {"half"}, "y", {{"to", 1}}),
                         input);
  };
  CHECK(through(10, {2049, 2051, 0.1F, -65519, 65520, 1e-7F, 2e-8F}) ==
        Floats{2048, 2052, 0.0999755859375F, -65504, kInfinity, 0x1p-23F, 0});
  CHECK(through(16, {257, 259, 1e30F}) == Floats{256, 260, 0x1.94p99F});
  check_output(from({0, 1})
                   .floats("edge", {}, {2048})
                   .node("Cast", {"x"}, "half", {{"to", 10}})
                   .node("Cast", {"edge"}, "half edge", {{"to", 10}})
                   .node("Greater", {"half", "half edge"}, "y")
                   .load(),
               {2049, 2050}, {0, 1});
}

TEST_CASE("an attribute that would not be heeded is refused") {
  check_unsupported(from({0, 1}).node("Relu", {"x"}, "y", {{"unheard_of", 1}}), "unheard_of");
  CHECK_THROWS_AS(
      static_cast<void>(
          from({0, 1}, 20).node("Gelu", {"x"}, "y", {{"approximate", "sigmoid"}}).load()),
      Error);
}

}  // namespace
}  // namespace denserun::testing
