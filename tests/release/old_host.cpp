// A host for GCC 7. It uses what crosses into the library, where two compilers could disagree.
#include <atomic>
#include <cstdlib>
#include <denserun/denserun.hpp>
#include <iostream>
#include <utility>

namespace {

std::atomic<long> allocations{0};

void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

void check_errors() {
  try {
    static_cast<void>(denserun::Model::load("absent.bin"));
    expect(false, "a missing file throws");
  } catch (const denserun::Error& error) {
    expect(error.code() == denserun::ErrorCode::kIo, "the error has its code");
    expect(std::string(error.what()).find("absent.bin") != std::string::npos, "and its message");
  }
  expect(std::uncaught_exceptions() == 0, "both sides count the same exceptions");
}

void check_calls(const denserun::Model& model) {
  const denserun::Runtime runtime(denserun::Policy().set("gpu.mode=prefer"));
  const denserun::Session session = runtime.open(model);
  expect(session.wait_ready(std::chrono::minutes(5)), "the timeout arrives");

  const denserun::Samples& samples = model.samples();
  std::vector<float> scores(samples.expected[0].size());
  const auto now = std::chrono::steady_clock::now();
  expect(!session.run(samples.inputs[0], scores, now + std::chrono::hours(1)).late, "in time");
  expect(session.run(samples.inputs[0], scores, now - std::chrono::hours(1)).late, "late");
  for (std::size_t i = 0; i < scores.size(); ++i) expect(samples.accepts(0, i, scores[i]), "right");

  scores.pop_back();
  const denserun::RunResult refused = session.try_run(samples.inputs[0], scores);
  expect(refused.error && refused.error->code() == denserun::ErrorCode::kInvalidArgument,
         "refused");

  const denserun::Incident incident = runtime.health().incidents.at(0);
  std::cout << incident.cause << ' ' << incident.evidence.at(0).name << '='
            << std::get<std::int64_t>(incident.evidence.at(0).value) << '\n';
}

void check_explain() {
  std::optional<std::string_view> line =
      "NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.";
  const auto next_line = [&] { return std::exchange(line, std::nullopt); };
  expect(denserun::explain(next_line).line_number == 1, "a callback's lines arrive");
}

}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

int main(int /*argc*/, char** argv) try {
  check_errors();
  const long before = allocations;
  const denserun::Model model = denserun::Model::load(argv[1]);
  expect(allocations > before + 10, "the library allocates with the host's operator new");
  check_calls(model);
  check_explain();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
