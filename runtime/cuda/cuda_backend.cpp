#include "cuda/cuda_backend.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "backend/fault_injector.hpp"
#include "backend/library_files.hpp"
#include "cuda/device.hpp"
#include "cuda/gpu_model.hpp"
#include "support/file.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace denserun {
namespace cuda {
namespace {

bool is_out_of_memory(const Fault& fault) {
  if (fault.call == Call::kNone) return fault.requested_bytes > 0;
  return fault.status ==
         (is_cublas(fault.call) ? status::kCublasAllocFailed : status::kOutOfMemory);
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(CudaOptions options, BackendObserver& observer)
      : options_(std::move(options)), observer_(observer) {}

  std::optional<Fault> start() override try {
    if (options_.identify_major != 0) return identify_only();
    device_ = std::make_unique<Device>(options_, observer_);
    return std::nullopt;
  } catch (StepFailed& failed) {
    const bool sticky = !is_cublas(failed.fault.call) && is_sticky(failed.fault.status);
    failed.fault.failure = sticky ? Failure::kContextLost : Failure::kInitFailed;
    return failed.fault;
  }

  std::optional<Fault> load(ModelId id, Graph graph) override {
    auto model = std::make_unique<GpuModel>(std::move(graph));
    try {
      if (model->constant_floats() > 0)
        model->upload(*device_, allocate_constants(model->constant_floats()));
      device_->wait();
    } catch (const StepFailed& failed) {
      return classify(failed.fault);
    }
    models_[id] = {std::move(model)};
    return std::nullopt;
  }

  std::optional<Fault> run(const JobSpec& job, std::span<float> staging) override try {
    LoadedModel& loaded = models_.at(job.model);
    const GpuModel& model = *loaded.model;
    if (model.scratch_floats(job.rows) > scratch_.size()) grow_scratch(model, job.rows);
    model.run(*device_, job, staging, pinned_for(model, job.rows), scratch_.data());
    loaded.most_rows = std::max<std::size_t>(loaded.most_rows, job.rows);
    return std::nullopt;
  } catch (const StepFailed& failed) {
    const Fault fault = classify(failed.fault);
    // cuBLAS allocates too, and hides a shortage behind several statuses. A smaller batch only
    // helps it if that frees memory.
    if (!is_fatal(fault.failure)) release_scratch();
    return fault;
  }

  void unload(ModelId id) override {
    models_.erase(id);
    shrink_buffers();
  }

 private:
  struct LoadedModel {
    std::unique_ptr<GpuModel> model;
    std::size_t most_rows = 0;  // Of any job so far.
  };

  /// Freeing and allocating stall the GPU, so calls whose sizes creep upward get some room ahead.
  static std::size_t with_room_to_grow(std::size_t rows) {
    return round_up(rows, std::max<std::size_t>(std::bit_floor(rows) / 4, 1));
  }

  void grow_scratch(const GpuModel& model, std::size_t rows) {
    release_scratch();
    const std::size_t needed = model.scratch_floats(rows);
    const std::size_t roomy = model.scratch_floats(with_room_to_grow(rows));
    try {
      scratch_ = allocate(roomy);
    } catch (const StepFailed& failed) {
      if (roomy == needed || !is_out_of_memory(failed.fault)) throw;
      scratch_ = allocate(needed);
    }
  }

  /// Empty if the rows are to be copied from pageable memory.
  std::span<float> pinned_for(const GpuModel& model, std::size_t rows) {
    const std::size_t needed = model.staging_floats(rows);
    if (needed > pinned_.size() && device_->gains_from_pinned_memory()) {
      // What there is stays for smaller jobs, if this is refused.
      PinnedArray larger = device_->allocate_pinned(model.staging_floats(with_room_to_grow(rows)));
      if (larger.size() > 0) pinned_ = std::move(larger);
    }
    return needed > pinned_.size() ? std::span<float>() : std::span(pinned_.data(), pinned_.size());
  }

  /// The scratch keeps the other models warm, so it gives way only if it must.
  DeviceArray allocate_constants(std::size_t floats) {
    try {
      return allocate(floats);
    } catch (const StepFailed& failed) {
      if (scratch_.size() == 0 || !is_out_of_memory(failed.fault)) throw;
    }
    release_scratch();
    return allocate(floats);
  }

  /// To what the models that are left have needed.
  void shrink_buffers() try {
    std::size_t scratch = 0;
    std::size_t pinned = 0;
    for (const auto& [id, loaded] : models_) {
      scratch = std::max(scratch, loaded.model->scratch_floats(loaded.most_rows));
      pinned = std::max(pinned, loaded.model->staging_floats(loaded.most_rows));
    }
    if (scratch < scratch_.size()) {
      release_scratch();
      if (scratch > 0) scratch_ = allocate(scratch);
    }
    if (pinned < pinned_.size()) {
      pinned_ = {};
      if (pinned > 0) pinned_ = device_->allocate_pinned(pinned);
    }
  } catch (const StepFailed&) {
    // The next job allocates them again, and reports it if that fails too.
  }

  /// Binding the functions shows that every one that denserun needs is there.
  [[nodiscard]] std::nullopt_t identify_only() const {
    const int major = options_.identify_major;
    const std::string& folder = options_.cublas_folder;
    observer_.entering(Call::kOpenLibraries);
    DeviceFacts facts;
    identify_cublas({{open_in(folder, cublas_soname(major), cublas_lt_soname(major)), observer_}},
                    facts);
    observer_.learned(facts);
    if (is_there(folder + '/' + cudart_soname(major))) {
      [[maybe_unused]] const Cudart bound{{open_in(folder, cudart_soname(major)), observer_}};
    }
    return std::nullopt;
  }

  void release_scratch() { scratch_ = {}; }

  DeviceArray allocate(std::size_t floats) {
    std::size_t total = floats + scratch_.size();
    for (const auto& [id, loaded] : models_) total += loaded.model->constant_floats();
    if (total * sizeof(float) <= options_.memory_limit) return device_->allocate(floats);
    StepFailed failed(Call::kNone, 0, cat("gpu.memory_limit is ", options_.memory_limit, " bytes"));
    failed.fault.requested_bytes = floats * sizeof(float);
    throw StepFailed(failed);
  }

  /// Any call may be the first to report an earlier one's failure, and cuBLAS hides a dead context
  /// behind its own statuses, so the streams are asked. That also ends their use of the staging
  /// memory.
  [[nodiscard]] Fault classify(Fault fault) const {
    const auto is_dead = [](int code) { return is_sticky(code) || code == status::kUnknown; };
    const int stream_status = device_->drain();
    if (!is_cublas(fault.call) && is_dead(fault.status)) {
      fault.failure = Failure::kContextLost;
    } else if (is_dead(stream_status)) {
      fault.failure = Failure::kContextLost;
      fault.call = Call::kCudaStreamSynchronize;
      fault.status = stream_status;
    } else {
      fault.failure = is_out_of_memory(fault) ? Failure::kOutOfMemory : Failure::kLaunchFailed;
    }
    return fault;
  }

  CudaOptions options_;
  BackendObserver& observer_;
  std::unique_ptr<Device> device_;
  std::map<ModelId, LoadedModel> models_;
  DeviceArray scratch_;  // Shared by the models, and grown to fit.
  PinnedArray pinned_;   // Likewise.
};

}  // namespace
}  // namespace cuda

BackendFactory cuda_backend_factory(const CudaOptions& options) {
  BackendFactory factory = [options](BackendObserver& observer) {
    return std::make_unique<cuda::CudaBackend>(options, observer);
  };
  return options.drill ? inject_failure(*options.drill, std::move(factory)) : factory;
}

}  // namespace denserun
