// The roundabout ways in which exporters write simple things.

#include <cmath>

#include "testing/checks.hpp"
#include "testing/networks.hpp"
#include "testing/onnx_checks.hpp"

namespace denserun::testing {
namespace {

using namespace std::string_literals;
using List = OnnxWriter::Dims;
using Names = OnnxWriter::Names;
using RowShape = std::vector<std::size_t>;

/// The model's layers, without their numbers: "dense 2 -> 2, relu; softmax".
std::string layers_of(const Model& model) {
  const std::string text = model.describe();
  std::vector<std::string_view> layers;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (line.starts_with("layer")) layers.push_back(line.substr(line.find_last_of(":=") + 2));
  }
  return join(layers, "; ");
}

/// Adds the name `name` for the number of rows of x, as a list of one.
OnnxWriter& with_row_count(OnnxWriter& file, const std::string& name) {
  return file.integer("zero", 0)
      .integers("first", {0})
      .node("Shape", {"x"}, "shape")
      .node("Gather", {"shape", "zero"}, "count")
      .node("Unsqueeze", {"count", "first"}, name);
}

TEST_CASE("a shape that is worked out from the input holds for any number of rows") {
  OnnxWriter file = from({0, 2, 3}).integers("rest", {-1});
  const Model model = with_row_count(file, "n")
                          .node("Concat", {"n", "rest"}, "target", {{"axis", 0}})
                          .node("Reshape", {"x", "target"}, "y")
                          .load();
  CHECK(model.outputs()[0].row_shape == RowShape{6});
  CHECK(layers_of(model).empty());
}

TEST_CASE("the number of rows cannot enter the arithmetic") {
  OnnxWriter file = from({0, 2});
  check_unsupported(
      with_row_count(file, "n").node("Cast", {"n"}, "f", {{"to", 1}}).node("Div", {"x", "f"}, "y"),
      "depends on the number of rows");
}

TEST_CASE("PyTorch's expand, with its -1 replaced by Where, repeats a constant for each row") {
  OnnxWriter file =
      from({0, 2}).floats("std", {1, 2}, {3, 4}).integers("keep", {-1}).integers("ones", {1, 1});
  const Model model = with_row_count(file, "n")
                          .node("Concat", {"n", "keep"}, "wanted", {{"axis", 0}})
                          .node("Equal", {"wanted", "keep"}, "is_kept")
                          .node("Where", {"is_kept", "ones", "wanted"}, "target")
                          .node("Expand", {"std", "target"}, "y")
                          .load();
  CHECK_FALSE(model.outputs()[0].is_constant);
  check_output(model, {kNaN, 0, 0, 0}, {3, 4, 3, 4});
}

TEST_CASE("a fixed batch size becomes any") {
  for (const std::int64_t batch : {1, 2, 6}) {
    const Model model = from({batch, 2, 3})
                            .integers("target", {batch, 6})
                            .integers("starts", {0, 1})
                            .integers("ends", {batch, 3})
                            .floats("same", {batch, 1}, Floats(batch, 10))
                            .node("Reshape", {"x", "target"}, "flat")
                            .node("Slice", {"flat", "starts", "ends"}, "part")
                            .node("Concat", {"part", "same"}, "y", {{"axis", 1}})
                            .load();
    check_output(model, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 0, 0, 0, 0, 0, 0},
                 {2, 3, 10, 8, 9, 10, 0, 0, 10});
  }
  check_unsupported(from({4, 2})
                        .integers("start", {0})
                        .integers("end", {3})
                        .node("Slice", {"x", "start", "end"}, "y"),
                    "would mix");
  check_unsupported(from({4, 2}).integers("target", {2, 4}).node("Reshape", {"x", "target"}, "y"),
                    "would mix");
  check_unsupported(from({1, 2}).node("Softmax", {"x"}, "y", {{"axis", 0}}), "would mix");
}

TEST_CASE("a list is one value for each row, or else one row") {
  CHECK(from({3}).node("Relu", {"x"}, "y").load().inputs()[0].row_shape.empty());
  const Model one_row =
      from({2}).floats("w", {3, 2}, {1, 0, 0, 1, 1, 1}).node("MatMul", {"w", "x"}, "y").load();
  CHECK(layers_of(one_row) == "dense 2 -> 3");
  check_output(one_row, {1, 2, 3, 4}, {1, 2, 3, 3, 4, 7});
}

TEST_CASE("a layer for each step can be followed by one over all steps") {
  const Model model = from({0, 2, 2})
                          .floats("w", {2, 1}, {1, 10})
                          .floats("b", {1}, {1})
                          .floats("v", {2, 1}, {1, 100})
                          .integers("steps", {-1, 2})
                          .node("Reshape", {"x", "steps"}, "tall")
                          .node("Gemm", {"tall", "w", "b"}, "each")
                          .node("Reshape", {"each", "steps"}, "flat")
                          .node("MatMul", {"flat", "v"}, "y")
                          .load();
  CHECK(layers_of(model) == "dense 2 -> 1, in 2 groups; dense 2 -> 1");
  check_output(model, {1, 2, 3, 4, 0, 0, 0, 0}, {4422, 101});
}

TEST_CASE("constants are folded, whatever operators make them") {
  const Model model =
      from({0, 2})
          .raw("half", {2, 2}, 10, "\x00\x3C\x00\x40\x00\x42\x00\x44"s)  // 1, 2, 3, 4
          .floats("a", {2, 1}, {1, 2})
          .floats("b", {1, 2}, {3, 0})
          .node("Cast", {"half"}, "w", {{"to", 1}})
          .node("Transpose", {"w"}, "wt")
          .node("MatMul", {"a", "b"}, "update")
          .node("Add", {"wt", "update"}, "merged")
          .node("MatMul", {"x", "merged"}, "y")
          .load();
  CHECK(layers_of(model) == "dense 2 -> 2");
  check_output(model, {1, 10}, {84, 43});
}

TEST_CASE("an output that no input affects is marked, and is given for each row") {
  const Model model = from({0, 2}).floats("y", {1}, {3}).load();
  CHECK(model.outputs()[0].is_constant);
  check_output(model, {1, 2, 3, 4}, {3, 3});
}

TEST_CASE("BatchNormalization goes into the layer before it or after it, through casts") {
  const OnnxWriter base = from({0, 2})
                              .floats("w", {2, 2}, {1, 0, 0, 1})
                              .floats("scale", {2}, {2, 3})
                              .floats("bias", {2}, {1, 0})
                              .floats("mean", {2}, {1, 2})
                              .floats("var", {2}, {4, 1});
  const auto norm = [](const OnnxWriter& file, const std::string& in, const std::string& out) {
    return OnnxWriter(file).node("BatchNormalization", {in, "scale", "bias", "mean", "var"}, out,
                                 {{"epsilon", 0.0F}});
  };
  const Model before = norm(base, "x", "n")
                           .node("Cast", {"n"}, "c", {{"to", 1}})
                           .node("MatMul", {"c", "w"}, "y")
                           .load();
  const Model after =
      norm(OnnxWriter(base).node("MatMul", {"x", "w"}, "z").node("Identity", {"z"}, "i"), "i", "y")
          .load();
  for (const Model& model : {before, after}) {
    CHECK(layers_of(model) == "dense 2 -> 2");
    check_output(model, {3, 4}, {3, 6});
  }
}

TEST_CASE("an activation is known in any order of its steps, and a near miss is left alone") {
  const auto gelu = [](float divisor, const Names& first_product, const Names& second_product) {
    return layers_of(from({0, 3})
                         .floats("root", {}, {divisor})
                         .floats("one", {}, {1})
                         .floats("half", {}, {0.5F})
                         .node("Div", {"x", "root"}, "a")
                         .node("Erf", {"a"}, "b")
                         .node("Add", {"one", "b"}, "c")
                         .node("Mul", first_product, "d")
                         .node("Mul", second_product, "y")
                         .load());
  };
  CHECK(gelu(1.4142135F, {"x", "c"}, {"d", "half"}) == "gelu");
  CHECK(gelu(1.4142135F, {"half", "x"}, {"c", "d"}) == "gelu");
  CHECK(gelu(1.4142135F, {"c", "half"}, {"x", "d"}) == "gelu");
  check_mentions(gelu(1.414F, {"x", "c"}, {"d", "half"}), "erf");
  CHECK(layers_of(from({0, 3}).node("Sigmoid", {"x"}, "s").node("Mul", {"s", "x"}, "y").load()) ==
        "silu");
  CHECK(layers_of(from({0, 3})
                      .node("Softplus", {"x"}, "s")
                      .node("Tanh", {"s"}, "t")
                      .node("Mul", {"x", "t"}, "y")
                      .load()) == "mish");
}

TEST_CASE("Keras's GELU has an Erfc, which is not in ONNX") {
  check_output(from({0, 2}).node("Erfc", {"x"}, "y").load(), {0, -1}, {1, 1.8427008F});
  CHECK(layers_of(from({0, 3})
                      .floats("root", {}, {0.70710678F})
                      .floats("half", {}, {0.5F})
                      .node("Neg", {"x"}, "a")
                      .node("Mul", {"a", "root"}, "b")
                      .node("Erfc", {"b"}, "c")
                      .node("Mul", {"half", "x"}, "d")
                      .node("Mul", {"d", "c"}, "y")
                      .load()) == "gelu");
}

TEST_CASE("a spelled-out layer norm becomes one operation") {
  const auto deviation = [](const std::string& of) {
    return from({0, 2})
        .floats("two", {}, {2})
        .floats("epsilon", {}, {3})
        .node("ReduceMean", {"x"}, "mean", {{"axes", List{-1}}})
        .node("Sub", {"x", "mean"}, "d")
        .node("Pow", {of, "two"}, "square")
        .node("ReduceMean", {"square"}, "variance", {{"axes", List{-1}}})
        .node("Add", {"variance", "epsilon"}, "padded")
        .node("Sqrt", {"padded"}, "s");
  };
  const Model centred = deviation("d").node("Div", {"d", "s"}, "y").load();
  CHECK(layers_of(centred) == "layer_norm");
  check_output(centred, {5, 7}, {-0.5F, 0.5F});
  CHECK(layers_of(
            deviation("x").node("Reciprocal", {"s"}, "r").node("Mul", {"r", "x"}, "y").load()) ==
        "rms_norm");
  check_output(deviation("d").node("Div", {"x", "s"}, "y").load(), {5, 7}, {2.5F, 3.5F});
}

TEST_CASE("Where keeps the NaN of the other branch out") {
  check_output(from({0, 2})
                   .floats("zero", {}, {0})
                   .node("Greater", {"x", "zero"}, "c")
                   .node("Sqrt", {"x"}, "r")
                   .node("Where", {"c", "r", "x"}, "y")
                   .load(),
               {-4, 4}, {-4, 2});
}

TEST_CASE("integer inputs pick embeddings") {
  check_output(OnnxWriter()
                   .input("x", {0, 2}, 7)
                   .output("y")
                   .floats("table", {3, 2}, {1, 2, 3, 4, 5, 6})
                   .node("Gather", {"table", "x"}, "e")
                   .node("Flatten", {"e"}, "y")
                   .load(),
               {2, 0}, {5, 6, 1, 2});
  check_unsupported(OnnxWriter().input("x", {0, 2}, 2).output("y").node("Add", {"x", "x"}, "y"),
                    "only Cast may read");
}

TEST_CASE("scikit-learn's labels come out as they are, and texts as their positions") {
  const auto classify = [](const OnnxWriter& file) {
    return OnnxWriter(file)
        .integers("flat", {-1})
        .node("ArgMax", {"x"}, "best", {{"axis", 1}})
        .node("ai.onnx.ml.ArrayFeatureExtractor", {"classes", "best"}, "label")
        .node("Reshape", {"label", "flat"}, "y");
  };
  check_output(classify(from({0, 2}).integers("classes", {-7, 40})).load(), {0, 1, 1, 0}, {40, -7});
  check_unsupported(classify(from({0, 2}).integers("classes", {0, 123456789})),
                    "123456789 is beyond");
  const Model named = classify(from({0, 2}).texts("classes", {"cat", "dog"})).load();
  check_output(named, {0, 1, 1, 0}, {1, 0});
  CHECK(named.notes() == Names{"the classes are numbered from 0 in the order \"cat\", \"dog\""});
}

TEST_CASE("scikit-learn's pipeline steps and linear models") {
  const auto step = [](const std::string& op, const OnnxWriter::Attributes& attributes,
                       const std::string& outputs = "y") {
    return from({0, 2}).node("ai.onnx.ml." + op, {"x"}, outputs, attributes).load();
  };
  check_output(step("Scaler", {{"offset", Floats{1, 2}}, {"scale", Floats{10}}}), {2, 4}, {10, 20});
  check_output(
      step("Imputer", {{"imputed_value_floats", Floats{7, 8}}, {"replaced_value_float", kNaN}}),
      {1, kNaN}, {1, 8});
  check_output(step("Normalizer", {{"norm", "L2"s}}), {3, 4, 0, 0}, {0.6F, 0.8F, 0, 0});
  check_output(
      step("LinearRegressor",
           {{"coefficients", Floats{1, 2, 3, 4}}, {"intercepts", Floats{0, 1}}, {"targets", 2}}),
      {1, 1}, {3, 8});
  const OnnxWriter::Attributes classifier{{"coefficients", Floats{-1, 0, 1, 0}},
                                          {"intercepts", Floats{0, 0}},
                                          {"classlabels_ints", List{5, 9}},
                                          {"post_transform", "LOGISTIC"s}};
  check_output(step("LinearClassifier", classifier, "y,scores"), {1, 0, -1, 0}, {9, 5});
  check_output(step("LinearClassifier", classifier, "label,y"), {1, 0}, {0.2689414F, 0.7310586F});
}

TEST_CASE("a regressor's outputs, reshaped to one column, are still rows") {
  const Model model =
      from({0, 3}).integers("column", {-1, 1}).node("Reshape", {"x", "column"}, "y").load();
  CHECK(model.outputs()[0].row_shape == RowShape{3});
}

/// "stack" is (2, rows, 2), of x and its square.
OnnxWriter stacked(std::int64_t batch) {
  return from({batch, 2})
      .integers("first", {0})
      .node("Unsqueeze", {"x", "first"}, "a")
      .node("Mul", {"a", "a"}, "b")
      .node("Concat", {"a", "b"}, "stack", {{"axis", 0}});
}

TEST_CASE("an ensemble may be stacked in front of the rows") {
  for (const std::int64_t batch : {0, 1, 2}) {
    const OnnxWriter::Attributes over_members{{"axes", List{0}}, {"keepdims", 0}};
    check_output(stacked(batch).node("ReduceMean", {"stack"}, "y", over_members).load(),
                 {1, 2, 3, 4, 5, 6}, {1, 3, 6, 10, 15, 21});
  }
  check_output(stacked(0).node("Transpose", {"stack"}, "y", {{"perm", List{1, 2, 0}}}).load(),
               {1, 2, 3, 4}, {1, 1, 2, 4, 3, 9, 4, 16});
}

TEST_CASE("rows that do not come first can be neither an output nor reshaped as if they did") {
  check_unsupported(stacked(0).node("Relu", {"stack"}, "y"), "(2, rows, 2) would mix");
  for (const std::int64_t batch : {0, 2}) {
    check_unsupported(stacked(batch).integers("to", {-1, 4}).node("Reshape", {"stack", "to"}, "y"),
                      "would mix");
  }
  check_unsupported(from({0, 2}).node("Transpose", {"x"}, "t").node("MatMul", {"x", "t"}, "y"),
                    "would mix");
}

TEST_CASE("a cast to integers rounds towards zero") {
  const Model model = from({0, 2}).node("Cast", {"x"}, "y", {{"to", 7}}).load();
  check_output(model, {0.99999994F, -0.7F, 1.5F, -2.5F, 3, -3, 8388607.5F, -8388609, 16777215, 0},
               {0, 0, 1, -2, 3, -3, 8388607, -8388609, 16777215, 0});
  // The self-test must still be able to tell a wrong answer.
  CHECK(model.samples().tolerances[0] == Floats(model.samples().expected[0].size(), 0));
}

TEST_CASE("computed indices pick from a row, or mark a place in it") {
  const OnnxWriter best = from({0, 3}).node("ArgMax", {"x"}, "best", {{"axis", 1}});
  check_output(OnnxWriter(best).node("GatherElements", {"x", "best"}, "y", {{"axis", 1}}).load(),
               {1, 5, 2, 9, 0, 3}, {5, 9});
  check_output(OnnxWriter(best)
                   .integer("depth", 3)
                   .floats("values", {2}, {-1, 1})
                   .node("OneHot", {"best", "depth", "values"}, "y")
                   .load(),
               {1, 5, 2}, {-1, 1, -1});
}

TEST_CASE("samples with fractions in an integer input do not condemn a sound processor") {
  const Model model = OnnxWriter().input("x", {0}, 7).output("y").node("Neg", {"x"}, "y").load();
  const Samples& samples = model.samples();
  for (std::size_t row = 0; row < samples.rows; ++row)
    CHECK(samples.accepts(0, row, std::trunc(-samples.inputs[0][row])));
}

TEST_CASE("a constant output that is written out for a fixed batch has one row for each of any") {
  const Model model = from({2, 1}).floats("y", {2, 2}, {3, 4, 3, 4}).load();
  CHECK_FALSE(model.outputs()[0].is_constant);
  check_output(model, {0, 0, 0}, {3, 4, 3, 4, 3, 4});
  CHECK(from({2, 1}).floats("y", {2, 2}, {3, 4, 5, 6}).load().outputs()[0].is_constant);
}

TEST_CASE("GroupNormalization scales each channel") {
  check_output(from({0, 4}, 21)
                   .floats("scale", {4}, {1, 2, 3, 4})
                   .floats("bias", {4}, {0, 0, 0, 1})
                   .node("GroupNormalization", {"x", "scale", "bias"}, "y",
                         {{"num_groups", 2}, {"epsilon", 0.0F}})
                   .load(),
               {1, 3, 20, 10}, {-1, 2, 3, -3});
}

TEST_CASE("scikit-learn's encoders") {
  check_output(from({0, 2}).node("ai.onnx.ml.Binarizer", {"x"}, "y", {{"threshold", 1.0F}}).load(),
               {1, 2}, {0, 1});
  check_output(from({0, 1})
                   .node("ai.onnx.ml.OneHotEncoder", {"x"}, "y", {{"cats_int64s", List{7, 3}}})
                   .load(),
               {3, 7, 4}, {0, 1, 1, 0, 0, 0});
}

TEST_CASE("an operator that keeps failing is given up on, and the others are still named") {
  OnnxWriter file = from({0, 2});
  Names parts;
  for (int i = 0; i < 20; ++i)
    file.node("Softmax", {"x"}, parts.emplace_back(cat('s', i)), {{"axis", 0}});
  file.node("ArgMax", {"x"}, parts.emplace_back("best")).node("Resize", parts, "y");
  for (const char* name : {"Resize", "Softmax", "ArgMax"}) check_unsupported(file, name);
}

TEST_CASE("a long run of scales is not folded into the weights one by one") {
  OnnxWriter file = from({0, 1}).floats("w", {1, 1}, {3}).floats("two", {}, {2});
  file.node("MatMul", {"x", "w"}, "v0");
  for (int i = 0; i < 20; ++i) file.node("Mul", {cat('v', i), "two"}, cat('v', i + 1));
  const Model model = file.node("Identity", {"v20"}, "y").load();
  CHECK(layers_of(model) == "dense 1 -> 1; scale and shift");
  check_output(model, {1}, {3 << 20});
}

}  // namespace
}  // namespace denserun::testing
