// Recurrent layers, windows, branches and angles, beyond what ONNX's conformance data has of them.

#include <cmath>

#include "api/internals.hpp"
#include "cli/command.hpp"
#include "cudasim/box.hpp"
#include "testing/checks.hpp"
#include "testing/onnx_checks.hpp"
#include "testing/rig.hpp"

namespace denserun::testing {
namespace {

using namespace std::chrono_literals;

float furthest_apart(const Floats& a, const Floats& b) {
  REQUIRE(a.size() == b.size());
  float most = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!(std::abs(a[i] - b[i]) <= most))
      most = std::isnan(a[i] - b[i]) ? kInfinity : std::abs(a[i] - b[i]);
  }
  return most;
}

TEST_CASE("an LSTM policy stays with the CPU's run through a crash and a return of the GPU") {
  cudasim::Box& box = fresh_box();
  const Model model = Model::load(source_path("tests/data/lstm_step_policy/model.onnx"));
  const Graph& graph = Internals::loaded_form(model)->graph;
  const Session cpu = Runtime(Policy().set("gpu.mode=off")).open(model);
  Rig rig;
  const auto served = rig.open(graph);
  Rows rows(graph, 1);
  Rows alone = rows;
  std::string processors;
  float most = 0;
  for (std::uint32_t step = 0; step < 10'000; ++step) {
    box.faults.trouble = step == 3000 ? cudasim::Trouble::kSegfault : cudasim::Trouble::kNone;
    if (step == 6000) rig.advance(1min);
    rows.inputs[0] = alone.inputs[0] = random_floats(47, step + 1);
    const char processor = Rig::run(served, rows).gpu_rows == 1 ? 'G' : 'C';
    if (!processors.ends_with(processor)) processors += processor;
    cpu.run(alone.input_views(), alone.output_views());
    for (std::size_t i = 0; i < 3; ++i)
      most = std::max(most, furthest_apart(rows.floats[i], alone.floats[i]));
    for (Rows* run : {&rows, &alone})
      std::copy_n(run->floats.begin() + 1, 2, run->inputs.begin() + 1);
  }
  CHECK(processors == "GCG");
  MESSAGE("the runs differ by at most ", most);
  CHECK(most < 1e-5F);
}

/// One step of two layers of one unit, each of which adds its input to its state.
OnnxWriter two_layers(std::int64_t batch) {
  OnnxWriter file;
  file.input("x", {batch, 1})
      .input("h", {2, batch, 1})
      .floats("w", {1, 1, 1}, {1})
      .integers("first", {0});
  file.node("Unsqueeze", {"x", "first"}, "step").node("Split", {"h"}, "h0,h1");
  const OnnxWriter::Attributes relu{{"activations", OnnxWriter::Names{"Relu"}}};
  file.node("RNN", {"step", "w", "w", "", "", "h0"}, ",n0", relu);
  file.node("RNN", {"n0", "w", "w", "", "", "h1"}, ",n1", relu);
  return file.node("Concat", {"n0", "n1"}, "y", {{"axis", 0}}).output("y");
}

TEST_CASE("a state with its rows on the second axis has them first, whatever the file's batch") {
  for (const std::int64_t batch : {0, 1, 2, 3}) {
    INFO(batch);
    const Model model = two_layers(batch).load();
    for (const TensorSpec& state : {model.inputs()[1], model.outputs()[0]})
      CHECK((state.row_shape == std::vector<std::size_t>{2, 1} && state.source_row_axis == 1));
    Floats next(4);
    Runtime(Policy().set("gpu.mode=off"))
        .open(model)
        .run({Floats{1, 2}, Floats{10, 100, 20, 200}}, next);
    CHECK(next == Floats{11, 111, 22, 222});
  }
}

TEST_CASE_FIXTURE(Command, "the command takes a state in the order that it is told, and no other") {
  folder.write("rnn.onnx", two_layers(0).bytes());
  save("x.npy", {3, 1}, {1, 2, 3});
  const auto step = [&](const Shape& shape, const Floats& state, const Words& options) {
    save("h.npy", shape, state);
    return run("no_driver", Words{"rnn.onnx", "-i", "x.npy", "-i", "-", "-o", "y.npy"} + options,
               folder.read("h.npy"));
  };
  const auto next_after = [&](const Shape& shape, const Floats& state, const Words& options = {}) {
    REQUIRE(step(shape, state, options).status == 0);
    CHECK(load("y.npy").shape == shape);
    return load("y.npy").values;
  };
  const Floats by_row{10, 100, 20, 200, 30, 300};
  CHECK(next_after({2, 3, 1}, {10, 20, 30, 100, 200, 300}) == Floats{11, 22, 33, 111, 222, 333});
  CHECK(next_after({3, 2, 1}, by_row, {"--rows-first"}) == Floats{11, 111, 22, 222, 33, 333});
  CHECK(next_after({3, 2}, by_row) == Floats{11, 111, 22, 222, 33, 333});
  check_mentions(step({3, 2, 1}, by_row, {}).err, "for (rows, 2, 1), ask for rows first");
}

TEST_CASE("the steps of a window share their weights, in memory and in the file") {
  const auto size_for = [](std::size_t steps) {
    OnnxWriter file = OnnxWriter().input("x", {-1, 0, 64}).output("y");
    file.floats("w", {1, 64, 64}, random_floats(4096, 1, 0.1F)).node("RNN", {"x", "w", "w"}, ",y");
    return file.load({.dims = {{"x:0", steps}}}).to_bytes().size();
  };
  CHECK(size_for(50) - size_for(1) < 50 * 4096);
}

TEST_CASE_FIXTURE(Command, "an open axis is refused with the way out, and --dim gives it a size") {
  folder.write("open.onnx", from({-1, 0}).node("Softmax", {"x"}, "y").bytes());
  const auto convert = [&](const Words& options) {
    return run("no_driver", Words{"convert", "open.onnx", "model.bin"} + options);
  };
  check_mentions(convert({}).err, "--dim n=SIZE");
  check_mentions(convert({"--dim", "m=2"}).err, R"(no open axis named "m", only "n", "x:0")");
  check_mentions(convert({"--dim", "n=0"}).err, "must be from 1 to");
  check_mentions(convert({"--dim", "n"}).err, "--dim takes NAME=SIZE");
  REQUIRE(convert({"--dim", "n=2"}).status == 0);
  CHECK(run("no_driver", {"model.bin", "-i", "-"}, "3,3\n").out == "0.5,0.5\n");
}

TEST_CASE("sines and cosines are right for angles in the thousands and beyond") {
  fresh_box();
  for (const char* mode : {"gpu.mode=off", "gpu.mode=require"}) {
    const Runtime runtime(Policy().set(mode).set("verify.mode=off").set("gpu.isolation=thread"));
    for (const bool is_sine : {true, false}) {
      const Session session =
          runtime.open(from({0}).node(is_sine ? "Sin" : "Cos", {"x"}, "y").load());
      for (const float scale : {4.0F, 1e4F, 1e6F, 1e7F, 1e9F, 1e15F, 1e25F, 1e37F}) {
        const Floats angles = random_floats(20'000, 1, scale);
        Floats expected;
        for (const double angle : angles)
          expected.push_back(static_cast<float>(is_sine ? std::sin(angle) : std::cos(angle)));
        Floats found(angles.size());
        session.run(angles, found);
        CHECK_MESSAGE(furthest_apart(found, expected) < 5e-7F, mode, ' ', scale);
      }
    }
  }
}

TEST_CASE("If takes the branch that is known at load, or chooses for each row") {
  const auto branch = [](const char* op_type) {
    return OnnxWriter().node(op_type, {"x"}, "out").output("out");
  };
  OnnxWriter known =
      from({0, 1}).node("Shape", {"x"}, "width", {{"start", 1}}).integers("one", {1});
  known.node("Equal", {"width", "one"}, "test")
      .branch("test", branch("Neg"), branch("Unheard"), "y");
  check_output(known.load(), {1, -2}, {-1, 2});

  const auto positive = [](std::int64_t batch) {
    return from({batch, 1}).floats("zero", {}, {0}).node("Greater", {"x", "zero"}, "test");
  };
  check_output(positive(1).branch("test", branch("Sqrt"), branch("Neg"), "y").load(), {4, -3},
               {2, 3});
  check_unsupported(positive(0).branch("test", branch("Sqrt"), branch("Neg"), "y"),
                    "its condition must be one value");
  check_unsupported(positive(1).branch("test", branch("Sqrt"), branch("Unheard"), "y"), "Unheard");

  const auto adding = [](OnnxWriter file) {
    return file.node("Add", {"x", "zero"}, "out").output("out");
  };
  const OnnxWriter own_zero = adding(OnnxWriter().floats("zero", {}, {10}));
  check_output(positive(1).branch("test", own_zero, adding(OnnxWriter()), "y").load(), {4, -3},
               {14, -3});

  OnnxWriter nested = branch("Neg");
  for (int i = 0; i < 9; ++i)
    nested = OnnxWriter().branch("test", nested, branch("Neg"), "out").output("out");
  check_unsupported(positive(1).branch("test", nested, branch("Neg"), "y"), "levels of If");
}

TEST_CASE("rows may be joined with an axis before them, as attention does, but not in an output") {
  OnnxWriter file =
      from({0, 2, 2}).node("Transpose", {"x"}, "steps", {{"perm", OnnxWriter::Dims{1, 0, 2}}});
  file.integers("flat", {-1, 2}).node("Reshape", {"steps", "flat"}, "joined");
  check_unsupported(OnnxWriter(file).node("Identity", {"joined"}, "y"), "would mix the rows");
  check_unsupported(
      OnnxWriter(file).integers("wrong", {-1, 2, 2}).node("Reshape", {"joined", "wrong"}, "y"),
      "would mix the rows");
  file.integers("apart", {2, -1, 2}).node("Reshape", {"joined", "apart"}, "again");
  file.node("Transpose", {"again"}, "turned", {{"perm", OnnxWriter::Dims{1, 2, 0}}});
  check_output(file.node("MatMul", {"x", "turned"}, "y").load(), {1, 2, 3, 4, 0, 1, 1, 0},
               {5, 11, 11, 25, 1, 0, 0, 1});
}

TEST_CASE("an image network is refused at once, and other refusals give the way out") {
  check_unsupported(from({0, 16, 224, 224})
                        .floats("w", {1, 16, 3, 3}, Floats(144, 1))
                        .node("Conv", {"x", "w"}, "y"),
                    "denserun is not for image networks");
  check_unsupported(from({0, 2}).node("DynamicQuantizeLinear", {"x"}, "y"),
                    "convert the float model");
  check_unsupported(from({0, 3, 1})
                        .input("z", {0, 1, 3})
                        .node("Einsum", {"x", "z"}, "y", {{"equation", "bij,bij->b"}}),
                    "must have the same sizes");
  check_unsupported(from({0})
                        .floats("step", {}, {1})
                        .node("QuantizeLinear", {"x", "step"}, "q")
                        .node("Add", {"q", "q"}, "y"),
                    "would wrap around");
  check_unsupported(from({0, 2}).node("Loop", {"x"}, "y"), "from_torch");
}

TEST_CASE("features are joined, and an output may be listed twice") {
  const Model joined = from({0, 2})
                           .node("ai.onnx.ml.FeatureVectorizer", {"x", "x"}, "y",
                                 {{"inputdimensions", OnnxWriter::Dims{1, 3}}})
                           .load();
  check_output(joined, {1, 2}, {1, 1, 2, 0});

  Floats first(1);
  Floats second(1);
  const Model twice = from({0}).node("Neg", {"x"}, "y").output("y").load();
  Runtime(Policy().set("gpu.mode=off")).open(twice).run(Floats{2}, {first, second});
  CHECK((first == Floats{-2} && second == first));
}

TEST_CASE_FIXTURE(Command, "a quantised model is within a step of ONNX Runtime's answers") {
  constexpr float kStep = 0.0021F;
  const std::string data = source_path("tests/data/int8_qdq/");
  for (const char* scenario : {"healthy", "no_driver"}) {
    REQUIRE(
        run(scenario, {data + "model.onnx", "-i", data + "input_0.npy", "-o", "y.npy"}).status ==
        0);
    CHECK(furthest_apart(load("y.npy").values, load(data + "output_0.npy").values) < kStep);
  }
}

}  // namespace
}  // namespace denserun::testing
