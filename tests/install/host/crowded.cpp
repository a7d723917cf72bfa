// A host with its own Eigen, spdlog and toml++, built with other flags than denserun's copies.
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <toml++/toml.h>

#include <Eigen/Core>
#include <denserun/denserun.hpp>
#include <iostream>
#include <sstream>

namespace {

void expect(bool condition, const char* claim) {
  if (condition) return;
  std::cerr << "it is not true that " << claim << '\n';
  std::exit(1);
}

int count_loggers() {
  int count = 0;
  spdlog::apply_all([&](const auto&) { ++count; });
  return count;
}

}  // namespace

int main() {
  std::ostringstream log;
  const auto logger = std::make_shared<spdlog::logger>(
      "host", std::make_shared<spdlog::sinks::ostream_sink_mt>(log));
  spdlog::set_default_logger(logger);
  spdlog::set_pattern("%n %v");
  spdlog::set_level(spdlog::level::debug);

  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Matrix weights = Matrix::Random(40, 70);
  const Matrix rows = Matrix::Random(33, 70);
  denserun::ModelBuilder builder;
  builder.output("y", builder.dense(builder.input("x", {70}), weights, std::vector<float>(40)));

  // An unknown cause makes denserun log a warning.
  const toml::table policy = toml::parse("gpu.mode = 'off'\non_cause.novel = ['cpu']");
  std::ostringstream policy_text;
  policy_text << policy;
  const denserun::Runtime runtime(denserun::Policy().add_text(policy_text.str()));
  Matrix answer(33, 40);
  runtime.open(builder.build()).run(rows, answer);

  spdlog::debug("still mine");
  expect(answer.isApprox(rows * weights.transpose()), "both Eigens agree");
  expect(spdlog::default_logger() == logger && count_loggers() == 1, "the registry is untouched");
  expect(log.str() == "host still mine\n", "the logger keeps its level, pattern and contents");
}
