#pragma once

#include <memory>

#include "denserun/runtime.hpp"
#include "supervisor/chunk_loop.hpp"
#include "supervisor/engine.hpp"

namespace denserun {

struct Session::Impl {
  Impl(std::shared_ptr<Engine> shared_engine, std::shared_ptr<ServedModel> served_model)
      : engine(std::move(shared_engine)), model(std::move(served_model)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { engine->close(*model); }

  Outcome run(std::span<const InputView> inputs, std::span<const OutputView> outputs,
              Deadline deadline) const {
    return answer(*engine, model, Batch(model->graph(), inputs, outputs), deadline);
  }

  const std::shared_ptr<Engine> engine;
  const std::shared_ptr<ServedModel> model;
};

}  // namespace denserun
