#include <fcntl.h>

#include <cstdlib>

#include "cli/command.hpp"
#include "files/outputs.hpp"
#include "testing/onnx_writer.hpp"

namespace denserun::testing {
namespace {

/// A model whose rows are so wide once computed that a short input takes three chunks.
struct LongJob : Command {
  static constexpr std::size_t kOutputs = 1024;
  static constexpr std::size_t kRows = 4100;

  LongJob() {
    folder.write("wide.onnx", OnnxWriter()
                                  .input("x", {0, 1})
                                  .floats("w", {1, kOutputs}, Floats(kOutputs, 1))
                                  .node("MatMul", {"x", "w"}, "y")
                                  .output("x")
                                  .output("y")
                                  .bytes());
    for (std::size_t row = 1; row <= kRows; ++row) {
      column.push_back(static_cast<float>(row));
      text += cat(row, '\n');
    }
  }

  Floats column;
  std::string text;
};

/// A terminal whose screen can be read back.
class Terminal {
 public:
  Terminal() {
    REQUIRE((screen_ && ::grantpt(screen_.get()) == 0 && ::unlockpt(screen_.get()) == 0));
  }

  [[nodiscard]] std::string path() const { return ::ptsname(screen_.get()); }

  /// REQUIRES: all that had the terminal open have closed it.
  [[nodiscard]] std::string shown() const {
    std::string text;
    for (char byte = 0; ::read(screen_.get(), &byte, 1) == 1;) text += byte;
    return text;
  }

 private:
  Descriptor screen_{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
};

TEST_CASE_FIXTURE(LongJob, "the output and the report cover every chunk") {
  const Finished done =
      run("no_driver", {"wide.onnx", "-i", "-", "-o", "x.npy", "--report", "r.json"}, text);
  check_mentions(done.err, cat("ran ", kRows, " rows on the CPU"));
  CHECK(!contains(done.err, "\r"));
  CHECK(folder.read("x.npy") == npy_file({"<f4", false, {kRows, 1}}, bytes_of(column)));
  CHECK(json("r.json")["rows"]["cpu"] == kRows);
}

TEST_CASE_FIXTURE(LongJob, "a mistake in a later chunk leaves the output as it was") {
  folder.write("out.csv", "precious");
  const Finished done = run(
      "no_driver", {"wide.onnx", "-i", "-", "-o", "out.csv", "--report", "r.json"}, text + "x\n");
  CHECK(done.status == 2);
  check_mentions(done.err, cat("standard input:", kRows + 1, ": column 1"));
  CHECK(folder.read("out.csv") == "precious");
  CHECK(json("r.json")["rows"]["cpu"] > 0);
}

TEST_CASE_FIXTURE(LongJob, "a terminal gets a progress bar, which is erased") {
  save("in.npy", {kRows, 1}, column);
  const Terminal terminal;
  run_command({"env", "-C", folder.path(), "TERM=xterm", "sh", "-c",
               R"("$0" wide.onnx -i in.npy -o x.npy --set gpu.mode=off 2>"$1")",
               build_path("denserun"), terminal.path()});
  const std::string shown = terminal.shown();
  check_mentions(shown, "#----------------] 49%  2044 rows");
  check_mentions(shown, "\r\x1B[Kdenserun: ran");
}

TEST_CASE("a .npy output that cannot be rewound still gets its row count") {
  const TempFolder folder;
  const Descriptor direct(::open(folder.write("sink", "").c_str(), O_WRONLY | O_APPEND));
  std::filesystem::create_symlink(cat("/proc/self/fd/", direct.get()), folder.path("out.npy"));
  cli::OutputFiles files({folder.path("out.npy")}, to_model(network({1, 2})),
                         {{Layout{{0}, 0, {2}}}, false});
  for (const Floats& floats : {Floats{1, 2, 3, 4}, Floats{5, 6}}) {
    cli::OutputChunk chunk{Values(ElementType::kFloat32)};
    chunk[0].append_bytes(bytes_of(floats));
    files.write(chunk);
  }
  files.commit();
  CHECK(folder.read("sink") ==
        npy_file({"<f4", false, {3, 2}}, bytes_of<float>({1, 2, 3, 4, 5, 6})));
}

TEST_CASE("inputs advance in step, and must end together") {
  const TempFolder folder;
  Graph graph;
  const ValueId a = graph.add_input({"a", ElementType::kFloat32, {}});
  add_output(graph, graph.add(Concat{}, {a, graph.add_input({"b", ElementType::kFloat32, {2}})}));
  const Model model = to_model(graph);
  cli::InputFiles files({folder.write("a", "1\n2\n3\n4\n"),
                         folder.write("b", npy_file({"|u1", false, {3, 2}}, "\1\2\3\4\5\6"))},
                        model, {});
  const cli::InputChunk chunk = files.read(2);
  CHECK(bytes_in(chunk.views.at(0)) == bytes_of(Floats{1, 2}));
  CHECK(bytes_in(chunk.views.at(1)) == "\1\2\3\4");
  check_error(ErrorCode::kInvalidArgument, "b: it has 3 rows, but", [&] { files.read(2); });
}

}  // namespace
}  // namespace denserun::testing
