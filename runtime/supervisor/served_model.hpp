#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backend/backend.hpp"
#include "cpu/cpu_model.hpp"
#include "cpu/dispatch.hpp"
#include "denserun/runtime.hpp"
#include "model/model_file.hpp"
#include "supervisor/sampler.hpp"
#include "supervisor/standing.hpp"

namespace denserun {

/// The rules that calls read as they go, with no lock, and that a reload replaces.
struct LiveRules {
  explicit LiveRules(const ModelRules& rules) { store(rules); }

  void store(const ModelRules& rules) {
    mode = rules.mode;
    min_rows = rules.min_rows;
    verify = rules.verify;
  }

  std::atomic<GpuMode> mode;
  std::atomic<std::size_t> min_rows;
  std::atomic<VerifyMode> verify;
};

/// A model as one session serves it.
struct ServedModel {
  ServedModel(ModelId model_id, std::shared_ptr<const ModelFile> contents, std::string model_hash,
              const SessionOptions& options, const Settings& settings, ThreadPool* pool,
              std::uint32_t seed)
      : id(model_id),
        name(options.name),
        hash(std::move(model_hash)),
        max_rows(options.max_rows),
        rules(settings.rules_for(name)),
        file(std::move(contents)),
        cpu(file->graph, *choose_instruction_set(policy_name(settings.instruction_set)).kernels,
            pool),
        sampler(seed),
        standing(settings, rules.mode, seed) {}

  [[nodiscard]] const Graph& graph() const { return file->graph; }

  const ModelId id;
  const std::string name;
  const std::string hash;
  const std::size_t max_rows;
  LiveRules rules;  ///< Set by the Supervisor.
  const std::shared_ptr<const ModelFile> file;
  const CpuModel cpu;

  /// Published by the Supervisor, so that a call that goes to the CPU needs no lock.
  std::atomic<Route> route = Route::kWait;
  /// Measured before the model is first admitted. It says how early a deadline must be acted on.
  std::atomic<double> cpu_seconds_per_row = 0;

  Sampler sampler;    ///< Belongs to whoever has the turn on the GPU.
  Standing standing;  ///< Belongs to the Supervisor.
};

}  // namespace denserun
