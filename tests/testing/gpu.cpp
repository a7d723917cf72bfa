#include "testing/gpu.hpp"

#include "backend/staging.hpp"
#include "cuda/cuda_backend.hpp"
#include "model/batch.hpp"
#include "testing/fenced.hpp"

namespace denserun::testing {
namespace {

constexpr ModelId kOnlyModel = 1;

void require_no(const std::optional<Fault>& fault) {
  if (fault) FAIL(cat(name_of(fault->call), " gave ", fault->status, ' ', fault->detail.view()));
}

}  // namespace

BareGpu::BareGpu() : backend_(cuda_backend_factory({0, std::size_t{1} << 30, true, {}})(*this)) {
  require_no(backend_->start());
}

void BareGpu::load(const Graph& graph) {
  backend_->unload(kOnlyModel);
  require_no(backend_->load(kOnlyModel, graph));
}

std::optional<Fault> BareGpu::try_run(Rows& rows, bool avoid_gemv) {
  const Graph& graph = rows.graph;
  const Fenced memory(Floats(rows.count * Staging::bytes_per_row(graph) / sizeof(float), kNaN));
  const Staging staging(memory.values(), graph, rows.count);
  for (std::size_t i = 0; i < rows.inputs.size(); ++i)
    std::ranges::copy(rows.inputs[i], staging.input(i).begin());
  const std::optional<Fault> fault =
      backend_->run({kOnlyModel, rows.count, avoid_gemv}, memory.values());

  const std::vector<InputView> inputs = rows.input_views();
  const std::vector<OutputView> outputs = rows.output_views();
  const Batch batch(graph, inputs, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    batch.store(i, {0, rows.count}, staging.output(i).data());
  return fault;
}

void BareGpu::run(Rows& rows, bool avoid_gemv) {
  load(rows.graph);
  require_no(try_run(rows, avoid_gemv));
}

}  // namespace denserun::testing
