// The C API. tests/install compiles its header as C.

#include <array>
#include <cstring>

#include "denserun/denserun.h"
#include "denserun/version.hpp"
#include "testing/allocations.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"
#include "testing/rig.hpp"

namespace denserun::testing {
namespace {

/// Frees a string of the library's.
std::string take(char*& text) {
  REQUIRE(text != nullptr);
  std::string copy = text;
  denserun_string_free(std::exchange(text, nullptr));
  return copy;
}

/// A model with two inputs and outputs of both types, open on the CPU.
struct CHost {
  CHost() {
    to_model(graph).save(folder.path("model.bin"));
    const auto keep = [](void* context, denserun_log_level level, const char* message) {
      *static_cast<std::string*>(context) += cat(static_cast<int>(level), ' ', message, '\n');
    };
    REQUIRE(denserun_policy_create(false, &policy, nullptr) == DENSERUN_OK);
    REQUIRE(denserun_policy_add_text(policy, "gpu.mode = 'off'", nullptr) == DENSERUN_OK);
    REQUIRE(denserun_runtime_create(policy, keep, &log, &runtime, nullptr) == DENSERUN_OK);
    REQUIRE(denserun_model_load(folder.path("model.bin").c_str(), &model, nullptr) == DENSERUN_OK);
    REQUIRE(denserun_session_open(runtime, model, "c", 3, &session, nullptr) == DENSERUN_OK);
    for (const Floats& input : rows.inputs) inputs.push_back({input.data(), input.size()});
    for (const OutputView& view : rows.output_views())
      outputs.push_back({view.data(), view.size(), static_cast<denserun_type>(view.type())});
  }
  CHost(const CHost&) = delete;
  CHost& operator=(const CHost&) = delete;
  ~CHost() {
    denserun_policy_free(policy);
    denserun_runtime_free(runtime);
    denserun_model_free(model);
    denserun_session_free(session);
  }

  denserun_status run(std::int64_t timeout_us = DENSERUN_NO_TIMEOUT) {
    return denserun_session_run(session, inputs.data(), inputs.size(), outputs.data(),
                                outputs.size(), timeout_us, &outcome, &error);
  }

  void check_failure(denserun_status status, denserun_status expected, std::string_view part) {
    CHECK(status == expected);
    check_mentions(take(error), part);
  }

  cudasim::Box& box = fresh_box();
  const TempFolder folder;
  const Graph graph = first_operations();
  Rows rows{graph, 3};
  std::vector<denserun_input> inputs;
  std::vector<denserun_output> outputs;
  std::string log;
  denserun_policy* policy = nullptr;
  denserun_runtime* runtime = nullptr;
  denserun_model* model = nullptr;
  denserun_session* session = nullptr;
  denserun_outcome outcome{};
  char* error = nullptr;
};

TEST_CASE_FIXTURE(CHost, "a C session outlives the other handles, and allocates nothing") {
  denserun_runtime_free(std::exchange(runtime, nullptr));
  denserun_model_free(std::exchange(model, nullptr));
  const std::uint64_t before = allocations_by_this_thread();
  const denserun_status status = run(INT64_MAX);
  CHECK(allocations_by_this_thread() == before);
  CHECK((status == DENSERUN_OK && error == nullptr));
  CHECK(rows.mistake() == "");
  CHECK((outcome.cpu_rows == 3 && outcome.verified && !outcome.degraded && !outcome.late));
  CHECK(std::string(denserun_version()) == version());
}

TEST_CASE_FIXTURE(CHost, "a C session takes a new version of its model") {
  CHECK(denserun_session_replace(session, model, nullptr) == DENSERUN_OK);
  CHECK((run() == DENSERUN_OK && rows.mistake().empty()));
  check_failure(denserun_session_replace(session, nullptr, &error), DENSERUN_INVALID_ARGUMENT,
                "model is NULL");
}

TEST_CASE_FIXTURE(CHost, "a C model tells its inputs and outputs") {
  const std::string bytes = folder.read("model.bin");
  denserun_model_free(model);
  REQUIRE(denserun_model_from_bytes(bytes.data(), bytes.size(), &model, nullptr) == DENSERUN_OK);
  std::size_t count = 0;
  CHECK(denserun_model_inputs(model, &count)[1].name == graph.inputs()[1].spec.name);
  CHECK(count == inputs.size());
  const denserun_tensor_spec* specs = denserun_model_outputs(model, &count);
  REQUIRE(count == outputs.size());
  for (std::size_t i = 0; i < count; ++i)
    CHECK((specs[i].type == outputs[i].type && 3 * specs[i].width == outputs[i].size));
}

TEST_CASE_FIXTURE(CHost, "each C failure has its status and a message") {
  denserun_model* other = model;
  check_failure(denserun_model_load("missing.bin", &other, &error), DENSERUN_IO, "missing.bin");
  CHECK(other == nullptr);
  check_failure(denserun_model_from_bytes("junk", 4, &other, &error), DENSERUN_BAD_MODEL, "");
  check_failure(denserun_model_load(nullptr, &other, &error), DENSERUN_INVALID_ARGUMENT,
                "path is NULL");
  const std::string typo = folder.write("typo.toml", "[gpu]\nmood = 1");
  check_failure(denserun_policy_add_file(policy, typo.c_str(), &error), DENSERUN_BAD_POLICY,
                "typo.toml:2");
  CHECK(denserun_policy_set(policy, "gpu.mood=1", nullptr) == DENSERUN_BAD_POLICY);

  // The arrays are not read if their counts are wrong.
  check_failure(denserun_session_run(session, inputs.data(), SIZE_MAX, outputs.data(), 784,
                                     DENSERUN_NO_TIMEOUT, nullptr, &error),
                DENSERUN_INVALID_ARGUMENT, "the model has 2 inputs");
  --inputs[1].size;
  check_failure(run(), DENSERUN_INVALID_ARGUMENT, "values, but");
  std::memset(&outputs[0].type, 1, sizeof(denserun_type));
  check_failure(run(), DENSERUN_INVALID_ARGUMENT, "unknown type");

  fail_allocation(1);
  const denserun_status starved = denserun_model_load("model.bin", &other, &error);
  fail_allocation(0);
  check_failure(starved, DENSERUN_RESOURCE_EXHAUSTED, "out of memory");
}

TEST_CASE_FIXTURE(CHost, "a C host follows the GPU through a reload and a crash") {
  for (const char* key : {"gpu.mode=require", "recovery.cooldown=1h"})
    REQUIRE(denserun_policy_set(policy, key, nullptr) == DENSERUN_OK);
  REQUIRE(denserun_runtime_reload(runtime, policy, nullptr) == DENSERUN_OK);
  CHECK(denserun_session_wait_ready(session, DENSERUN_NO_TIMEOUT));
  CHECK((run() == DENSERUN_OK && outcome.gpu_rows == 3));
  check_failure(run(0), DENSERUN_DEADLINE_EXCEEDED, "deadline");

  box.faults.trouble = cudasim::Trouble::kSegfault;
  check_failure(run(), DENSERUN_GPU_UNAVAILABLE, "forbids the CPU");
  check_mentions(log, cat(static_cast<int>(DENSERUN_LOG_ERROR), " the GPU"));
  denserun_state state{};
  CHECK(denserun_runtime_state(runtime, &state, nullptr) == DENSERUN_OK);
  CHECK(state == DENSERUN_STATE_FAILED);
  char* report = nullptr;
  REQUIRE(denserun_runtime_health_json(runtime, &report, nullptr) == DENSERUN_OK);
  check_mentions(take(report), R"("failure": "crash")");
  REQUIRE(denserun_runtime_health_prometheus(runtime, &report, nullptr) == DENSERUN_OK);
  check_mentions(take(report), "\ndenserun_restart_required 0\n");
}

TEST_CASE_FIXTURE(CHost,
                  "a typed input keeps the digits of ids, and a warm call allocates nothing") {
  denserun_model_free(model);
  denserun_session_free(session);
  const std::string file = source_path("tests/data/large_ids/model.onnx");
  REQUIRE(denserun_model_load(file.c_str(), &model, nullptr) == DENSERUN_OK);
  REQUIRE(denserun_session_open(runtime, model, nullptr, 0, &session, nullptr) == DENSERUN_OK);
  std::size_t count = 0;
  CHECK(denserun_model_inputs(model, &count)->type == DENSERUN_INT64);
  const std::int64_t id = 123456789;
  const double next = 123456790;
  std::int64_t same = -1;
  std::int64_t passed = -1;
  const std::array typed{denserun_typed_input{&id, 1, DENSERUN_INT64},
                         denserun_typed_input{&next, 1, DENSERUN_FLOAT64}};
  outputs = {{&same, 1, DENSERUN_INT64}, {&passed, 1, DENSERUN_INT64}};
  const auto call = [&] {
    return denserun_session_run_typed(session, typed.data(), 2, outputs.data(), 2,
                                      DENSERUN_NO_TIMEOUT, nullptr, nullptr);
  };
  CHECK(call() == DENSERUN_OK);
  CHECK((same == 0 && passed == id));
  const std::uint64_t before = allocations_by_this_thread();
  call();
  CHECK(allocations_by_this_thread() == before);
}

TEST_CASE_FIXTURE(CHost, "a row that has no answer is named, and nothing is written") {
  rows.inputs[0].back() = kNaN;
  const Rows before = rows;
  check_failure(run(), DENSERUN_INVALID_ARGUMENT,
                cat("row ", rows.count, ": a class cannot be chosen"));
  CHECK((rows.floats == before.floats && rows.integers == before.integers));
}

}  // namespace
}  // namespace denserun::testing
