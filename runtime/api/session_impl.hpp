#pragma once

#include <memory>

#include "denserun/runtime.hpp"
#include "scheduler/current_model.hpp"

namespace denserun {

struct Session::Impl {
  Impl(std::shared_ptr<Engine> shared_engine, std::shared_ptr<const LoadedModel> loaded,
       std::string hash, const SessionOptions& options)
      : engine(std::move(shared_engine)),
        model(*engine, std::move(loaded), std::move(hash), options) {}

  const std::shared_ptr<Engine> engine;
  CurrentModel model;
};

}  // namespace denserun
