#include "cuda/cuda_backend.hpp"

#include <map>

#include "backend/fault_injector.hpp"
#include "backend/library_files.hpp"
#include "cuda/device.hpp"
#include "cuda/gpu_model.hpp"
#include "support/file.hpp"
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
  CudaBackend(CudaOptions options, Witness& witness)
      : options_(std::move(options)), witness_(witness) {}

  std::optional<Fault> start() override try {
    if (options_.identify_major != 0) return identify_only();
    device_ = std::make_unique<Device>(options_, witness_);
    return std::nullopt;
  } catch (StepFailed& failed) {
    const bool sticky = !is_cublas(failed.fault.call) && is_sticky(failed.fault.status);
    failed.fault.failure = sticky ? Failure::kContextLost : Failure::kInitFailed;
    return failed.fault;
  }

  std::optional<Fault> load(ModelId id, Graph graph) override {
    auto model = std::make_unique<GpuModel>(std::move(graph));
    try {
      release_scratch();
      if (model->constant_floats() > 0) model->upload(*device_, allocate(model->constant_floats()));
      device_->wait();
    } catch (const StepFailed& failed) {
      return classify(failed.fault);
    }
    models_[id] = std::move(model);
    return std::nullopt;
  }

  std::optional<Fault> run(const Job& job, std::span<float> staging) override try {
    const GpuModel& model = *models_.at(job.model);
    if (const std::size_t floats = model.scratch_floats(job.rows); floats > scratch_.size()) {
      release_scratch();
      scratch_ = allocate(floats);
    }
    // On a Jetson Nano the CPU reads pinned memory ten times slower, and there is no bus to hide.
    const std::size_t to_pin = device_->is_integrated() ? 0 : model.staging_floats(job.rows);
    if (to_pin > pinned_.size()) {
      pinned_ = {};
      pinned_ = device_->allocate_pinned(to_pin);
    }
    model.run(*device_, job, staging, {pinned_.data(), pinned_.size()}, scratch_.data());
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
    release_scratch();
    pinned_ = {};
  }

 private:
  /// Binding the functions shows that every one that denserun needs is there.
  [[nodiscard]] std::nullopt_t identify_only() const {
    const int major = options_.identify_major;
    const std::string& folder = options_.cublas_folder;
    witness_.entering(Call::kOpenLibraries);
    DeviceFacts facts;
    identify_cublas({{open_in(folder, cublas_soname(major), cublas_lt_soname(major)), witness_}},
                    facts);
    witness_.learned(facts);
    if (is_there(folder + '/' + cudart_soname(major))) {
      [[maybe_unused]] const Cudart bound{{open_in(folder, cudart_soname(major)), witness_}};
    }
    return std::nullopt;
  }

  void release_scratch() { scratch_ = {}; }

  /// REQUIRES: there is no scratch.
  DeviceArray allocate(std::size_t floats) {
    std::size_t total = floats;
    for (const auto& [id, model] : models_) total += model->constant_floats();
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
  Witness& witness_;
  std::unique_ptr<Device> device_;
  std::map<ModelId, std::unique_ptr<GpuModel>> models_;
  DeviceArray scratch_;  // Shared by the models, and grown to fit.
  PinnedArray pinned_;   // Likewise.
};

}  // namespace
}  // namespace cuda

BackendFactory cuda_backend_factory(const CudaOptions& options) {
  BackendFactory factory = [options](Witness& witness) {
    return std::make_unique<cuda::CudaBackend>(options, witness);
  };
  return options.drill ? inject_failure(*options.drill, std::move(factory)) : factory;
}

}  // namespace denserun
