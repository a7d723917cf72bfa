
#include "recovery/breaker.hpp"
#include "testing/checks.hpp"
#include "testing/rig.hpp"

namespace denserun::testing {
namespace {

using namespace std::chrono_literals;
using cudasim::Trouble;

TEST_CASE_FIXTURE(Site,
                  "a GPU that fails the known answers gets no rows, even with verification off") {
  box.faults.trouble = Trouble::kCorruption;
  Rig rig({"verify.mode=off"});
  CHECK(rig.run_checked(rig.open(graph), 50).cpu_rows == 50);
  CHECK(summary(rig.health()) == "wrong_result/unknown: shrink_batch, gemm, cpu");
}

TEST_CASE_FIXTURE(Site,
                  "a mismatch recomputes the call's earlier rows, which may have slipped through") {
  Rig rig({"gpu.max_batch_rows=10"});
  const auto model = rig.open(graph);
  rig.run_checked(model, 200);  // Spends the budget, so that most small chunks go unchecked.
  box.faults.trouble = Trouble::kCorruption;
  const Outcome outcome = rig.run_checked(model, 1000);
  CHECK((outcome.cpu_rows == 1000 && outcome.degraded && outcome.verified));
  CHECK(box.counters.faults_fired > 10);
}

TEST_CASE_FIXTURE(Site, "with verify.mode all, one bad chunk among many is caught and redone") {
  Rig rig({"verify.mode=all", "gpu.max_batch_rows=4", "on_failure.wrong_result=[retry,cpu]"});
  const auto model = rig.open(graph);
  box.faults.trouble_after_rows = 701;
  box.faults.heal_after = 1;
  box.faults.trouble = Trouble::kCorruption;
  const Outcome outcome = rig.run_checked(model, 1000);
  CHECK((outcome.gpu_rows == 1000 && outcome.verified));
  CHECK(summary(rig.health()) == "wrong_result/unknown: retry (over)");
}

TEST_CASE_FIXTURE(Site,
                  "after wrong numbers every model is fully checked, until success is sustained") {
  Rig rig;
  const auto culprit = rig.open(graph);
  const auto bystander = rig.open(graph);
  CHECK_FALSE(rig.run_checked(bystander, 500).verified);
  box.faults.trouble = Trouble::kCorruption;
  rig.run_checked(culprit, 500);
  box.faults.trouble = Trouble::kNone;
  rig.advance(7s);

  for (const auto& model : {culprit, bystander, rig.open(graph)}) {
    for (std::size_t i = 0; i < Breaker::kSustainedChunks; ++i) {
      const Outcome outcome = rig.run_checked(model, 20);
      CHECK((outcome.gpu_rows == 20 && outcome.verified));
    }
  }
  rig.advance(10s);
  CHECK(rig.run_checked(culprit, 500).verified);
  CHECK_FALSE(rig.run_checked(culprit, 500).verified);
}

TEST_CASE_FIXTURE(Site, "sampling checks one row in a hundred, and no more, at any call size") {
  for (const std::size_t rows : {1, 2, 7, 300}) {
    Rig rig;
    const auto model = rig.open(graph);
    Rows batch(graph, rows);
    while (rig.health().gpu_rows < 1500) rig.run(model, batch);
    const Health health = rig.health();
    CHECK(health.checked_rows >= health.gpu_rows / 100);
    CHECK(health.checked_rows <= health.gpu_rows / 100 + 30);
  }
}

/// Every class ties with another, so rounding alone decides the argmax.
Graph tied_classifier() {
  Graph graph = network({8, 12}, {}, {Kind::kTanh});
  Dense scores = random_dense(12, 4);
  for (std::size_t i = 0; i < scores.weights.size(); i += 2)
    scores.weights[i + 1] = scores.weights[i];
  scores.bias.assign(4, 0.25F);
  const ValueId logits = graph.add(scores, {1});
  add_output(graph, graph.add(ArgMax{}, {logits}));
  add_output(graph, graph.add(Softmax{}, {logits}));
  return graph;
}

void sprinkle_non_finite(Floats& values) {
  const Floats specials{kNaN, kInfinity, -kInfinity, 3e38F, -1e-42F};
  for (std::size_t i = 0; i + 7 < values.size(); i += 101)
    values[i + i % 7] = specials[i % specials.size()];
  for (std::size_t i = 0; i < values.size(); i += 307) values[i] = specials[i % specials.size()];
}

TEST_CASE_FIXTURE(Site, "rounding is never taken for a wrong result, in a million rows" *
                            doctest::test_suite("vast")) {
  box.hardware.perturb_rounding = true;
  Rig rig({"verify.mode=all", "gpu.call_timeout=1h"});
  const std::vector<std::pair<Graph, std::size_t>> workloads{
      {network({8, 1}), 175'000},
      {tied_classifier(), 40'000},
      {every_operation(), 25'000},
      {network({6, 10, 10, 10, 10, 2}, {Kind::kGelu}, {Kind::kSoftplus}), 10'000},
      {network({784, 32, 10}), 250}};
  for (const auto& [workload, count] : workloads) {
    const auto model = rig.open(workload);
    for (std::uint32_t kind = 0; kind < 4; ++kind) {
      Rows rows(workload, count, 10 * kind + 1, kind % 2 == 0 ? 1 : 255);
      if (kind >= 2) sprinkle_non_finite(rows.inputs[0]);
      rig.run(model, rows);
    }
  }
  CHECK(summary(rig.health()) == "");
  CHECK(rig.health().checked_rows == 1'001'000);
}

TEST_CASE_FIXTURE(Site,
                  "the rounding of a long sum, inherited by a short one, is not a wrong result") {
  box.hardware.perturb_rounding = true;
  Rig rig({"verify.mode=all", "gpu.call_timeout=1h"});
  const Graph narrowing = network({200, 16, 40});
  Rows rows(narrowing, 2000);
  rig.run(rig.open(narrowing), rows);
  CHECK(summary(rig.health()) == "");
}

TEST_CASE_FIXTURE(Site, "the perturbation does flip tied classes") {
  box.hardware.perturb_rounding = true;
  Rig rig;
  const Graph tied = tied_classifier();
  Rows rows(tied, 200);
  CHECK(rig.run(rig.open(tied), rows).gpu_rows == 200);
  CHECK(std::ranges::count_if(rows.integers[1], [](std::int64_t index) { return index % 2 == 1; }) >
        50);
}

}  // namespace
}  // namespace denserun::testing
