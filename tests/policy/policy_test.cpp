#include "denserun/policy.hpp"

#include <cstdlib>

#include "policy/keys.hpp"
#include "policy/reader.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"
#include "testing/rig.hpp"

namespace denserun::testing {
namespace {

using namespace std::chrono_literals;

Settings settings_of(const std::string& toml) { return read_policy({{"test", toml}}).settings; }

void check_refused(const std::string& toml, std::string_view part) {
  check_error(ErrorCode::kBadPolicy, part, [&] { Policy().add_text(toml, "edge.toml"); });
}

struct EnvironmentPolicy {
  explicit EnvironmentPolicy(const std::string& file) {
    ::setenv("DENSERUN_POLICY", file.c_str(), 1);
  }
  ~EnvironmentPolicy() { ::unsetenv("DENSERUN_POLICY"); }
};

TEST_CASE("the built-in policy") {
  const Settings settings = settings_of("");
  CHECK(settings.model_defaults.mode == GpuMode::kPrefer);
  CHECK(settings.model_defaults.max_batch_rows == 65535);
  CHECK(settings.model_defaults.verify == VerifyMode::kChecksum);
  CHECK(settings.memory_limit.bytes == 1U << 30);
  CHECK((settings.call_timeout == 5s && settings.cooldown.longest == 10min));
  CHECK(settings.actions_for(Failure::kInitFailed, "handle_oom") ==
        Actions{Action::kRetry, Action::kCpu});
  CHECK(Policy().warnings().empty());
}

TEST_CASE("layers apply in a fixed order, whatever the order of the calls") {
  const TempFolder folder;
  const EnvironmentPolicy environment(
      folder.write("operator.toml", "[gpu]\ndevice = 2\nmin_rows = 2"));
  const std::string program =
      folder.write("program.toml", "[gpu]\ndevice = 1\nmin_rows = 7\nmax_batch_rows = 9");
  const std::string effective = Policy().set("gpu.device=3").add_file(program).to_toml();
  for (const char* line : {"device = 3\n", "min_rows = 2\n", "max_batch_rows = 9\n"})
    check_mentions(effective, line);
  check_mentions(Policy::load(program, Policy::Environment::kIgnore).to_toml(), "min_rows = 7\n");
}

TEST_CASE("a file is named by any kind of string or path") {
  const TempFolder folder;
  const std::string name = folder.write("edge.toml", "gpu.min_rows = 7");
  const std::filesystem::path path = name;
  for (const Policy& policy :
       {Policy::load(name), Policy::load(name.c_str()), Policy::load(std::string_view(name)),
        Policy::load(path), Policy::load(std::filesystem::directory_entry(path))}) {
    CHECK(policy.for_session("any").min_rows == 7);
  }
  CHECK_NOTHROW(Policy().set_package_dirs({"a", "b"}).set_package_dirs(std::vector{path}));
}

TEST_CASE("a missing DENSERUN_POLICY is an error that says where the name came from") {
  const EnvironmentPolicy environment("/nonexistent.toml");
  check_error(ErrorCode::kIo, "DENSERUN_POLICY: /nonexistent.toml", [] { Policy(); });
  CHECK_NOTHROW(Policy{Policy::Environment::kIgnore});
}

TEST_CASE("arrays replace, known issues append, and a model overrides only what it names") {
  const Settings settings = settings_of(R"(
    on_failure.launch_failed = ["fail"]
    model.ranker = { mode = "off", max_batch_rows = 8 }
    [[known_issue]]
    cause = "our_bug"
    cublas_from = "12.0.0"
    cublas_before = "12.1.0"
    avoid_gemv = true)");
  CHECK(settings.actions_for(Failure::kLaunchFailed, "unknown") == Actions{Action::kFail});
  CHECK(settings.known_issues.size() == settings_of("").known_issues.size() + 1);
  CHECK(settings.rules_for("ranker").mode == GpuMode::kOff);
  CHECK(settings.rules_for("ranker").verify == VerifyMode::kChecksum);
  CHECK(settings.rules_for("other").max_batch_rows == 65535);
}

TEST_CASE("quantities and files as people write them") {
  const Settings settings = settings_of(
      "\xEF\xBB\xBF[gpu]\r\ncall_timeout = '500 ms'\r\nstartup_timeout = '1.5m'\r\nmemory_limit = "
      "'512MB'\r\n");
  CHECK((settings.call_timeout == 500ms && settings.startup_timeout == 90s));
  CHECK(settings.memory_limit.bytes == 512'000'000);
}

TEST_CASE("a mistake is refused with its file, line and the nearest valid name") {
  check_refused("[gpu]\n\nmax_batch_row = 5",
                "edge.toml:3: gpu.max_batch_row: unknown key; did you mean gpu.max_batch_rows?");
  check_refused("[recovry]", "edge.toml:1: recovry: unknown table; did you mean recovery?");
  check_refused("mode = 'off'", "did you mean gpu.mode?");
  check_refused("[model.a]\nmin_row = 1",
                "edge.toml:2: model.a.min_row: unknown key; did you mean min_rows?");
  check_refused("gpu.mode = 'requires'", "did you mean \"require\"?");
  check_refused("[on_failure]\ncrash = [\n'retyr',\n'cpu']",
                "edge.toml:3: on_failure.crash: \"retyr\"");
  check_refused("[gpu]\nmode = off", "edge.toml:2: ");
}

TEST_CASE("no value is suggested that is merely the least unlike") {
  CHECK_THROWS_WITH(Policy().add_text("gpu.mode = 'cuda'", "edge.toml"),
                    R"(edge.toml:1: gpu.mode: "cuda" is not one of prefer, require, off, auto)");
}

TEST_CASE("text that would trip the TOML parser is refused") {
  check_refused("[gpu]\n[=]", "edge.toml:2: ");
  check_refused("[gpu]\nmode = é", "edge.toml:2: ");
  check_refused("\xFF\xFE[", "save it as UTF-8");
  const std::string deep_key = join(std::vector<std::string_view>(100'000, "a"), ".");
  check_refused(deep_key + " = 1", "edge.toml:1: the line has more dots than the limit of 1000");
  check_error(ErrorCode::kBadPolicy, "more dots",
              [&] { Policy().set(cat("gpu={", deep_key, "=1}")); });
  check_refused("a = " + std::string(100, '['), "nested");
}

TEST_CASE("a bad value is refused, never adjusted") {
  for (const char* list : {"[]", "['retry']", "['cpu', 'retry']", "['fail', 'cpu']"}) {
    check_refused(cat("on_failure.crash = ", list), "must end in");
  }
  for (const char* time : {"5", "'5'", "'0s'", "'-1s'", "'nans'", "'5 fortnights'", "'1e30h'"}) {
    check_refused(cat("gpu.call_timeout = ", time), "expected a time");
  }
  for (const char* count : {"0", "-1", "1.5", "'7'", "3000000000"}) {
    check_refused(cat("gpu.max_batch_rows = ", count), "expected a whole number from 1");
  }
  check_refused("gpu.memory_limit = '1G'", "expected a size");
  check_refused("gpu.avoid_known_issues = 1", "true or false");
  check_refused("gpu.library_dirs = '/opt'", "expected a list");
  check_refused("model.a = 1", "expected a table");
  check_refused("cpu.threads = 257", "the most is 256");
  check_refused(R"(cpu.threads = "all")", R"(expected a whole number, or "auto")");
  check_refused("[[known_issue]]\ncause = 'x'\ncublas_from = '11.2'", "cuBLAS version");
  check_refused("[[known_issue]]\ncause = 'x'\ncublas_from = '11.2.0'", "a later cublas_before");
}

TEST_CASE("an unknown cause only warns") {
  const Policy policy = Policy().add_text(
      "[on_cause]\nhandel_oom = ['fail']\ncublas_gemv_large_dim = ['cpu']", "p.toml");
  REQUIRE(policy.warnings().size() == 1);
  check_mentions(policy.warnings()[0], "p.toml:2: on_cause.handel_oom");
  check_mentions(policy.warnings()[0], "did you mean handle_oom?");
}

TEST_CASE("a table for a model that is not there is reported once the names are known") {
  const Policy policy = Policy().add_text("[model.rankr]\nmode = 'off'\n[model.a]\nmode = 'off'");
  const std::vector<std::string> warnings = policy.warnings_for({"a", "ranker"});
  REQUIRE(warnings.size() == 1);
  check_mentions(warnings[0], "rankr");
  CHECK(policy.warnings_for({"a", "rankr"}).empty());
}

TEST_CASE("the later of gpu.device and gpu.devices wins") {
  const auto devices_after = [](const char* first, const char* second) {
    fresh_box().hardware.gpus = 3;
    Rig rig({first, second});
    rig.open(network({3, 2}));
    std::vector<int> devices;
    for (const GpuHealth& gpu : rig.health().gpus) devices.push_back(gpu.device);
    return devices;
  };
  CHECK(devices_after("gpu.devices=[0,2]", "gpu.device=1") == std::vector{1});
  CHECK(devices_after("gpu.device=1", "gpu.devices=[0,2]") == std::vector{0, 2});
}

TEST_CASE("a missing library follows the user's rule for a failed start") {
  const auto ending_under = [](const Words& settings) {
    fresh_box();
    Rig rig(Words{"gpu.library_dirs=[/]"} + settings);
    rig.open(network({3, 2}));
    return summary(rig.health());
  };
  CHECK(ending_under({}) == "init_failed/library_missing: cpu");
  CHECK(ending_under({"on_failure.init_failed=[fail]"}) == "init_failed/library_missing: fail");
}

TEST_CASE("set() puts back the quotes that a shell removes") {
  const auto line_after = [](const char* assignment, const char* line) {
    check_mentions(Policy().set(assignment).to_toml(), line);
  };
  line_after("gpu.mode=require", "mode = \"require\"");
  line_after("gpu.call_timeout = 250ms", "call_timeout = \"250ms\"");
  line_after("on_failure.crash=[reinit, cpu]", R"(crash = ["reinit", "cpu"])");
  line_after(R"(gpu.library_dirs=["/a,b"])", R"(library_dirs = ["/a,b"])");
  line_after("gpu.worker_path=/a=b\n[gpu]", R"(worker_path = "/a=b\n[gpu]")");
  check_error(ErrorCode::kBadPolicy, "KEY=VALUE", [] { Policy().set("gpu.mode"); });
}

TEST_CASE("a refused layer changes nothing") {
  Policy policy;
  CHECK_THROWS_AS(policy.add_text("gpu.device = 5\ngpu.mode = 7"), Error);
  CHECK(policy.set("gpu.mode=prefer").to_toml() == Policy().to_toml());
}

TEST_CASE("a printed policy reads back as itself") {
  const std::string printed = Policy()
                                  .add_text("[model.\"a \\\"b\\\".c\\n\"]\nverify = 'all'")
                                  .set("gpu.call_timeout=1.5s")
                                  .to_toml();
  CHECK(Policy().add_text(printed).to_toml() == printed);
}

/// From a heading of docs/policy.md to the next.
std::string manual_section(const std::string& heading) {
  const std::string manual = contents_of(source_path("docs/policy.md"));
  const std::size_t start = manual.find("\n## " + heading);
  REQUIRE(start != std::string::npos);
  return manual.substr(start, manual.find("\n## ", start + 1) - start);
}

TEST_CASE("gpu.devices is a list of different numbers, or all") {
  for (const char* value : {"[]", "[2, 0]", R"("all")"})
    check_mentions(Policy().set(cat("gpu.devices=", value)).to_toml(), cat("devices = ", value));
  check_error(ErrorCode::kBadPolicy, "1 is listed twice",
              [] { Policy().set("gpu.devices=[1,1]"); });
  check_error(ErrorCode::kBadPolicy, R"([0, 1]; or "all")", [] { Policy().set("gpu.devices=1"); });
}

TEST_CASE("a session's policy can be read back as values") {
  const Policy policy = Policy().set("gpu.min_rows=4").set("model.ranker.mode=auto");
  CHECK(policy.for_session("ranker").mode == GpuMode::kAuto);
  CHECK(policy.for_session("ranker").min_rows == 4);
  CHECK(policy.for_session("other").mode == GpuMode::kPrefer);
}

TEST_CASE("each key in the manual exists, and has the default that is given") {
  const std::string section = manual_section("Keys");
  std::size_t keys = 0;
  for (std::string_view rest = section; !rest.empty();) {
    std::string_view row = take_until(rest, '\n');
    if (take_until(row, '`') != "| ") continue;
    const std::string_view key = take_until(row, '`');
    take_until(row, '`');
    const std::string assignment = cat(key, " = ", take_until(row, '`'));
    CHECK_MESSAGE(Policy().add_text(assignment).to_toml() == Policy().to_toml(), assignment);
    ++keys;
  }
  const Settings settings;
  visit_fixed_keys(settings, [&](std::string_view table, std::string_view, const auto&) {
    if (table != "on_failure") --keys;
  });
  CHECK(keys == 0);
}

TEST_CASE("the manual says what a reload does with every key") {
  const std::string section = manual_section("Reloading");
  const Settings settings;
  visit_fixed_keys(settings, [&](std::string_view table, std::string_view name, const auto&) {
    if (table != "on_failure") check_mentions(section, cat('`', table, '.', name, '`'));
  });
}

TEST_CASE("the manual lists every key") {
  const std::string manual = contents_of(source_path("docs/policy.md"));
  const Settings settings;
  visit_fixed_keys(settings, [&](std::string_view table, std::string_view name, const auto&) {
    check_mentions(manual,
                   table == "on_failure" ? cat('`', name, '`') : cat('`', table, '.', name, '`'));
  });
  const KnownIssue issue;
  visit_known_issue_keys(issue, [&](std::string_view name, const auto&) {
    check_mentions(manual, cat('`', name, '`'));
  });
}

}  // namespace
}  // namespace denserun::testing
