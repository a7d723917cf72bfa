#include <algorithm>

#include "telemetry/incident_text.hpp"
#include "telemetry/log.hpp"
#include "testing/checks.hpp"

namespace denserun::testing {
namespace {

using namespace std::chrono_literals;

const Incident kIncident{.failure = "init_failed",
                         .cause = "handle_oom",
                         .explanation = "too little is free",
                         .call = "cublasCreate_v2",
                         .status = "CUBLAS_STATUS_ALLOC_FAILED",
                         .evidence = {{"free_mib", 41}, {"path", "/a\nb"}},
                         .advice = "Free some.",
                         .actions = {"retry", "cpu"},
                         .count = 1};

TEST_CASE("an incident reads as five plain lines, whatever the names hold") {
  CHECK(narrate(kIncident, "x\"\ny", false) ==
        R"(the GPU could not start: cublasCreate_v2 returned CUBLAS_STATUS_ALLOC_FAILED
  cause:    handle_oom: too little is free
  evidence: free_mib=41 path="/a\nb"
  action:   retried, then fell back to the CPU (model "x\"\ny")
  fix:      Free some.)");
}

TEST_CASE("the log is rate-limited, and says what it dropped") {
  std::string text;
  Log log([&](std::string_view piece) { text += piece; });
  for (int i = 0; i < Log::kMessagesPerMinute + 7; ++i)
    log.write(Log::Level::kWarning, "{} %v", TimePoint());
  CHECK(text.starts_with("denserun: warning: {} %v\n"));
  CHECK(std::ranges::count(text, '\n') == Log::kMessagesPerMinute);
  log.write(Log::Level::kInfo, "later", TimePoint() + 1min);
  CHECK(text.ends_with("dropped from this log: 7\ndenserun: info: later\n"));
}

TEST_CASE("the report keeps text as text and numbers as numbers") {
  Health health;
  health.models.push_back({"a\"b\n\xff", "", Serving::kGpuWorkaround});
  health.incidents.push_back(kIncident);
  const std::string json = health.to_json();
  for (const char* part :
       {R"("name": "a\"b\n�")", R"("serving": "gpu_workaround")", R"("free_mib": 41)",
        R"("first_seen": "1970-01-01T00:00:00Z")", R"("schema": 1)"}) {
    check_mentions(json, part);
  }
}

}  // namespace
}  // namespace denserun::testing
