// Ids and times keep their digits, and one row may serve a whole call.

#include <cmath>
#include <random>

#include "api/internals.hpp"
#include "cli/command.hpp"
#include "testing/checks.hpp"
#include "testing/onnx_checks.hpp"
#include "testing/rig.hpp"

namespace denserun::testing {
namespace {

using Ids = std::vector<std::int64_t>;

constexpr int kOnnxInt64 = 7;
constexpr int kOnnxBool = 9;
constexpr int kOnnxDouble = 11;
constexpr std::int64_t kLargestId = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kLeastId = std::numeric_limits<std::int64_t>::min();

OnnxWriter from_ids() { return OnnxWriter().input("x", {0}, kOnnxInt64).output("y"); }

/// The only output, through a model.bin. The simulated GPU must give what the CPU does.
template <class Value>
std::vector<Value> on_both(const Model& model, Inputs inputs, std::size_t rows) {
  fresh_box();
  const std::string file = model.to_bytes();
  const Model stored = Model::from_bytes(file.data(), file.size());
  CHECK(stored.to_bytes() == file);
  std::vector<Value> cpu(rows * model.outputs()[0].width());
  std::vector<Value> gpu = cpu;
  Runtime(Policy().set("gpu.mode=off")).open(model).run(inputs, cpu);
  const Runtime runtime(Policy().set("gpu.mode=require").set("gpu.isolation=thread"));
  const bool is_host_only = Internals::loaded_form(model)->plan.is_host_only();
  CHECK(runtime.open(stored).run(inputs, gpu).gpu_rows == (is_host_only ? 0 : rows));
  CHECK(bytes_of(gpu) == bytes_of(cpu));
  return cpu;
}

Ids of_ids(const OnnxWriter& file, const Ids& ids) {
  return on_both<std::int64_t>(file.load(), ids, ids.size());
}

TEST_CASE("ids are compared, passed on and computed with exactly") {
  const Ids ids{123456789, 123456790, -7, kLargestId, kLeastId};
  const auto with = [&](const char* op_type, std::int64_t other,
                        const OnnxWriter::Attributes& attributes = {}) {
    return of_ids(from_ids().integer("c", other).node(op_type, {"x", "c"}, "y", attributes), ids);
  };
  CHECK(of_ids(from_ids().node("Identity", {"x"}, "y"), ids) == ids);
  CHECK(with("Equal", 123456790) == Ids{0, 1, 0, 0, 0});
  CHECK(with("GreaterOrEqual", kLargestId - 1) == Ids{0, 0, 0, 1, 0});
  CHECK(with("Add", 1) == Ids{123456790, 123456791, -6, kLeastId, kLeastId + 1});
  CHECK(with("Mod", 1000) == Ids{789, 790, 993, 807, 192});
  CHECK(with("Mod", 1000, {{"fmod", 1}}) == Ids{789, 790, -7, 807, -808});
  CHECK(with("Mod", -1) == Ids(5, 0));
  CHECK(with("Div", -1) == Ids{-123456789, -123456790, 7, -kLargestId, kLeastId});
  CHECK(with("Div", 2)[2] == -3);
  CHECK(of_ids(from_ids().node("Abs", {"x"}, "y"), {-kLargestId}) == Ids{kLargestId});
  CHECK(of_ids(from_ids().integer("c", 0).node("Clip", {"x", "c"}, "y"), ids) ==
        Ids{123456789, 123456790, 0, kLargestId, 0});
  CHECK(of_ids(from_ids().node("Cast", {"x"}, "y", {{"to", 6}}), {(1LL << 32) + 5, -5}) ==
        Ids{5, -5});
}

TEST_CASE("int32 wraps around as it does in the file, and an argmax of ids is exact") {
  constexpr int kOnnxInt32 = 6;
  OnnxWriter file =
      OnnxWriter().input("x", {0}, kOnnxInt32).output("y").node("Identity", {"x"}, "id");
  file.raw("c", {}, kOnnxInt32, bytes_of(std::vector<std::int32_t>{1 << 16}))
      .node("Mul", {"id", "c"}, "y");
  CHECK(of_ids(file, {3, (1 << 16) + 1, 1 << 15}) == Ids{3 << 16, 1 << 16, -(1LL << 31)});

  const Model best = OnnxWriter()
                         .input("x", {0, 2}, kOnnxInt64)
                         .output("y")
                         .node("ArgMax", {"x"}, "y", {{"axis", 1}})
                         .load();
  CHECK(on_both<std::int64_t>(best, Ids{kLargestId - 1, kLargestId, 123456789, 5}, 2) == Ids{1, 0});
}

TEST_CASE("random chains of integer operations give what int64 arithmetic does") {
  using Step = std::pair<const char*, std::int64_t (*)(std::int64_t, std::int64_t)>;
  using Bits = std::uint64_t;
  const std::array steps{
      Step{"Add",
           [](auto a, auto b) {
             return static_cast<std::int64_t>(static_cast<Bits>(a) + static_cast<Bits>(b));
           }},
      Step{"Mul",
           [](auto a, auto b) {
             return static_cast<std::int64_t>(static_cast<Bits>(a) * static_cast<Bits>(b));
           }},
      Step{"Mod", [](auto a, auto b) { return (a % b + b) % b; }},
      Step{"Div", [](auto a, auto b) { return a / b; }},
      Step{"Max", [](auto a, auto b) { return std::max(a, b); }}};
  std::mt19937_64 random(1);
  for (int chain = 0; chain < 20; ++chain) {
    Ids ids(5000);
    for (std::int64_t& id : ids) id = static_cast<std::int64_t>(random());
    Ids expected = ids;
    OnnxWriter file = from_ids();
    std::string last = "x";
    for (int i = 0; i < 4; ++i) {
      const auto [op_type, step] = steps[random() % steps.size()];
      const auto other = static_cast<std::int64_t>(1 + (random() >> (3 + random() % 58)));
      file.integer(cat('c', i), other).node(op_type, {last, cat('c', i)}, cat('v', i));
      last = cat('v', i);
      for (std::int64_t& value : expected) value = step(value, other);
    }
    CHECK(of_ids(file.node("Identity", {last}, "y"), ids) == expected);
  }
}

TEST_CASE(
    "a truth value chooses between ids, and one from a layer refuses those that it would round") {
  const Ids ids{kLargestId, 123456789};
  const auto choice = [](OnnxWriter file) {
    return file.integer("none", -1).node("Where", {"keep", "x", "none"}, "y").load();
  };
  CHECK(on_both<std::int64_t>(choice(from_ids().input("keep", {0}, kOnnxBool)), {ids, Floats{1, 0}},
                              2) == Ids{kLargestId, -1});

  const OnnxWriter scored = OnnxWriter()
                                .input("x", {0, 1}, kOnnxInt64)
                                .output("y")
                                .input("score", {0, 1})
                                .floats("half", {}, {0.5F});
  CHECK(on_both<std::int64_t>(choice(OnnxWriter(scored).node("Greater", {"score", "half"}, "keep")),
                              {ids, Floats{1, 0}}, 2) == Ids{kLargestId, -1});

  const Model model = choice(OnnxWriter(scored)
                                 .floats("w", {1, 1}, {1})
                                 .node("MatMul", {"score", "w"}, "p")
                                 .node("Greater", {"p", "half"}, "keep"));
  CHECK(on_both<std::int64_t>(model, {Ids{7, 16777215}, Floats{0, 1}}, 2) == Ids{-1, 16777215});
  check_error(ErrorCode::kInvalidArgument, "row 2: the integer 16777217", [&] {
    on_both<std::int64_t>(model, {Ids{7, (1 << 24) + 1}, Floats{0, 1}}, 2);
  });
}

TEST_CASE("doubles keep their digits or the row is refused") {
  const auto from_times = [] { return OnnxWriter().input("x", {0, 1}, kOnnxDouble).output("y"); };
  const auto number = [](double value) { return bytes_of(std::vector{value}); };
  const std::vector times{1700000000.25, 1700000001.5};
  const Model scaled = from_times()
                           .raw("mean", {}, kOnnxDouble, number(1700000000.125))
                           .node("Sub", {"x", "mean"}, "y")
                           .load();
  CHECK(scaled.inputs()[0].type == ElementType::kFloat64);
  CHECK(on_both<float>(scaled, times, 2) == Floats{0.125F, 1.375F});
  CHECK(on_both<float>(scaled, Ids{1700000001}, 1) == Floats{0.875F});
  const Model scaler =
      from_times().node("ai.onnx.ml.Scaler", {"x"}, "y", {{"offset", Floats{1700000000}}}).load();
  CHECK(on_both<float>(scaler, times, 2) == Floats{0.25F, 1.5F});
  CHECK(on_both<float>(from_times().node("Sin", {"x"}, "y").load(), times, 2)[0] ==
        static_cast<float>(std::sin(times[0])));

  const auto difference = [](std::int64_t outputs) {
    std::vector weights(2 * outputs, -1.0);
    std::fill_n(weights.begin(), outputs, 1.0);
    return OnnxWriter()
        .input("x", {0, 2}, kOnnxDouble)
        .output("y")
        .raw("w", {2, outputs}, kOnnxDouble, bytes_of(weights))
        .node("MatMul", {"x", "w"}, "y")
        .load();
  };
  CHECK(on_both<double>(difference(1), times, 1) == std::vector{-1.25});
  CHECK(on_both<float>(difference(5000), std::vector{4.5, 2.0}, 1) == Floats(5000, 2.5F));
  check_error(ErrorCode::kInvalidArgument,
              "row 1: 1700000000.25 (from input \"x\") goes on in float32",
              [&] { on_both<float>(difference(5000), times, 1); });

  OnnxWriter widened = from({0}).node("Cast", {"x"}, "wide", {{"to", kOnnxDouble}});
  widened.raw("mean", {}, kOnnxDouble, number(1700000003)).node("Sub", {"wide", "mean"}, "y");
  CHECK(on_both<float>(widened.load(), Floats{1700000000}, 1) == Floats{-3});
}

TEST_CASE("every input takes every type of view") {
  const Model doubled = from({0}).node("Add", {"x", "x"}, "y").load();
  CHECK(on_both<float>(doubled, Ids{1, -2}, 2) == Floats{2, -4});
  CHECK(on_both<float>(doubled, std::vector{0.25}, 1) == Floats{0.5F});

  const Model table = from_ids()
                          .integer("one", 1)
                          .node("Add", {"x", "one"}, "i")
                          .floats("t", {3}, {10, 20, 30})
                          .node("Gather", {"t", "i"}, "y")
                          .load();
  CHECK(on_both<float>(table, Floats{0, 1}, 2) == Floats{20, 30});
  CHECK(on_both<float>(table, std::vector<std::int8_t>{-1, -2}, 2) == Floats{10, 30});
  for (const float misfit : {0.9999F, kNaN, 0x1p24F}) {
    check_error(ErrorCode::kInvalidArgument, "row 2: input \"x\" takes int64", [&] {
      on_both<float>(table, Floats{0, misfit}, 2);
    });
  }
}

TEST_CASE("an id beyond fp32 is named with all its digits, or else is hot nowhere") {
  OnnxWriter padded =
      from_ids().integer("zero", 0).floats("t", {2}, {10, 20}).floats("none", {}, {0});
  padded.node("Less", {"x", "zero"}, "is_padding")
      .node("Where", {"is_padding", "zero", "x"}, "i")
      .node("Gather", {"t", "i"}, "entry")
      .node("Where", {"is_padding", "none", "entry"}, "y");
  CHECK(on_both<float>(padded.load(), Ids{1, -100}, 2) == Floats{20, 0});
  check_error(ErrorCode::kInvalidArgument, "the index 123456789",
              [&] { on_both<float>(padded.load(), Ids{123456789}, 1); });
  const Model hot = from_ids()
                        .integer("depth", 2)
                        .floats("values", {2}, {0, 1})
                        .node("OneHot", {"x", "depth", "values"}, "y")
                        .load();
  CHECK(on_both<float>(hot, Ids{-1, kLargestId}, 2) == Floats{0, 1, 0, 0});
}

/// Entry i is i % 1000. Two look-ups share it, and their sum is the output.
Model large_table(std::size_t entries) {
  Floats table(entries);
  for (std::size_t i = 0; i < entries; ++i) table[i] = static_cast<float>(i % 1000);
  return from_ids()
      .raw("t", {std::ssize(table)}, 1, bytes_of(table))
      .integer("zero", 0)
      .node("Mul", {"x", "zero"}, "first")
      .node("Gather", {"t", "x"}, "a")
      .node("Gather", {"t", "first"}, "b")
      .node("Add", {"a", "b"}, "y")
      .load();
}

TEST_CASE("a table beyond fp32's whole numbers stays on the host, and is stored once") {
  constexpr std::int64_t kEntries = (1 << 24) + 100;
  const TempFolder folder;
  large_table(kEntries).save(folder.path("model.bin"));
  CHECK(std::filesystem::file_size(folder.path("model.bin")) < sizeof(float) * kEntries + 4096);
  const Model model = Model::load(folder.path("model.bin"));
  CHECK(Internals::loaded_form(model)->plan.device.weights_per_row() == 0);

  CHECK(on_both<float>(model, Ids{(1 << 24) + 1, -1}, 2) == Floats{217, 315});
  check_error(ErrorCode::kInvalidArgument, "row 2: ", [&] {
    on_both<float>(model, Ids{0, kEntries}, 2);
  });
}

TEST_CASE("a call of more rows than one slice is whole") {
  const Model model = large_table(1 << 19);
  const Session session = Runtime(Policy().set("gpu.mode=off")).open(model);
  Ids ids(3'000'000);
  Floats expected(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    ids[i] = static_cast<std::int64_t>(i % 500'000);
    expected[i] = static_cast<float>(i % 1000);
  }
  Floats found(ids.size());
  CHECK(session.run(ids, found).cpu_rows == ids.size());
  CHECK(found == expected);
}

/// The product of each item with a user, who is tiled to the number of items.
OnnxWriter ranker() {
  OnnxWriter file;
  file.input("user", {1, 2}).input("items", {0, 2}).output("y");
  file.node("Shape", {"items"}, "rows", {{"end", 1}}).integers("one", {1});
  file.node("Concat", {"rows", "one"}, "repeats", {{"axis", 0}})
      .node("Tile", {"user", "repeats"}, "users");
  return file.node("Mul", {"users", "items"}, "terms").node("ReduceSum", {"terms", "one"}, "y");
}

TEST_CASE("one row of an input that the graph broadcasts serves the whole call") {
  const Model model = ranker().load();
  CHECK((model.inputs()[0].broadcasts && !model.inputs()[1].broadcasts));
  const Floats items{1, 0, 0, 1, 1, 1};
  CHECK(on_both<float>(model, {Floats{2, 3}, items}, 3) == Floats{2, 3, 5});
  OnnxWriter dot = OnnxWriter().input("user", {1, 2}).input("items", {0, 2}).output("y");
  dot.node("Gemm", {"user", "items"}, "y", {{"transB", 1}});
  CHECK(on_both<float>(dot.load(), {Floats{2, 3}, items}, 3) == Floats{2, 3, 5});
  OnnxWriter fixed = OnnxWriter().input("user", {1, 2}).input("items", {5, 2}).output("y");
  fixed.integers("repeats", {5, 1})
      .node("Tile", {"user", "repeats"}, "users")
      .node("Add", {"users", "items"}, "y");
  CHECK(on_both<float>(fixed.load(), {Floats{2, 3}, items}, 3) == Floats{3, 3, 2, 4, 3, 4});
  CHECK(on_both<float>(model, {Floats{2, 3, 4, 5, 6, 7}, items}, 3) == Floats{2, 5, 13});
  check_error(ErrorCode::kInvalidArgument, "but 2 rows of 2 would be 4", [&] {
    on_both<float>(model, {Floats{2, 3, 4, 5}, items}, 3);
  });
  check_error(ErrorCode::kInvalidArgument, "input \"items\" has 2 values", [&] {
    on_both<float>(model, {items, Floats{2, 3}}, 3);
  });
}

TEST_CASE_FIXTURE(Command, "the command keeps the digits of ids, and takes one row for all") {
  folder.write("ids.onnx", from_ids().node("Identity", {"x"}, "y").bytes());
  const auto through = [&](const std::string& input) {
    return run("no_driver", {"ids.onnx", "-i", "-"}, input);
  };
  CHECK(through("id_x\n9007199254740993\n-9223372036854775808\n123456789.0\n").out ==
        "9007199254740993\n-9223372036854775808\n123456789\n");
  CHECK(through(npy_file({"<i8", false, {1}}, bytes_of(Ids{kLargestId}))).out ==
        "9223372036854775807\n");
  check_mentions(through("9007199254740993\nnan\n").err, "takes int64, which cannot hold NaN");

  check_mentions(through("9223372036854775809\n").err, "cannot hold 9223372036854775809");

  folder.write("ranker.onnx", ranker().bytes());
  folder.write("user.csv", "2,3\n");
  folder.write("items.csv", "name,a,b\np,1,0\nq,1,1\n");
  CHECK(
      run("healthy", {"ranker.onnx", "-i", "user.csv", "-i", "items.csv", "--keep", "name"}).out ==
      "p,2\nq,5\n");
  folder.write("users.csv", "2,3\n4,5\n6,7\n");
  check_mentions(
      run("healthy", {"ranker.onnx", "-i", "users.csv", "-i", "items.csv", "--keep", "name"}).err,
      "items.csv: it has 2 rows, but");
}

}  // namespace
}  // namespace denserun::testing
