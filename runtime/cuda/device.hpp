#pragma once

#include <array>
#include <span>

#include "cuda/api.hpp"
#include "cuda/kernel_arguments.hpp"
#include "cuda/library_search.hpp"
#include "cuda/options.hpp"
#include "cuda/owned.hpp"

namespace denserun::cuda {

/// Floats in GPU memory.
class DeviceArray {
 public:
  DeviceArray() = default;
  DeviceArray(Owned<Call::kCudaFree, void*> memory, std::size_t size)
      : memory_(std::move(memory)), size_(size) {}

  [[nodiscard]] float* data() const { return static_cast<float*>(memory_.get()); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  Owned<Call::kCudaFree, void*> memory_;
  std::size_t size_ = 0;
};

/// A started GPU: its libraries, context, stream, cuBLAS handle and kernels. It belongs to the
/// thread that made it. Work is queued on one private stream, and every failure throws StepFailed.
class Device {
 public:
  Device(const CudaOptions& options, Witness& witness);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  DeviceArray allocate(std::size_t floats);

  // Host memory must stay as it is until the stream has been waited for.
  void upload(std::span<const float> from, float* to) const;
  void download(const float* from, std::span<float> to) const;

  /// Row-major y[rows, outputs] = x[rows, inputs] * weights[inputs, outputs].
  struct Product {
    const float* x;
    const float* weights;
    float* y;
    std::size_t rows, inputs, outputs;
  };
  /// Uses GEMV if there is one row or one output, and GEMM otherwise.
  void multiply(const Product& product) const;

  template <class Arguments>
  void launch(std::size_t threads, Arguments arguments) const {
    launch_kernel(Arguments::kKernel, threads, &arguments);
  }

  /// Sleeps until the queued work is done. A plain wait would spin, for ever if the GPU hangs.
  void sleep_until_idle() const;
  void wait() const;

  /// Waits for the stream after a failure, and returns the status that this gives.
  [[nodiscard]] int drain() const;

 private:
  static constexpr std::array kKernelNames{
      ActivateArguments::kKernel,  ArithmeticArguments::kKernel, SoftmaxArguments::kKernel,
      ArgMaxArguments::kKernel,    CopyArguments::kKernel,       ReduceArguments::kKernel,
      LayerNormArguments::kKernel, LookupArguments::kKernel};

  void reach(Stage stage);
  int identify_device(int ordinal);
  Toolkit find_toolkit(const CudaOptions& options);
  void identify_toolkit(const CudaOptions& options);
  void enter_context();
  void read_memory();
  void load_kernels();
  void launch_kernel(std::string_view name, std::size_t threads, void* arguments) const;

  // In the order of start-up.
  Witness& witness_;
  DeviceFacts facts_;
  Driver driver_;
  int device_;
  Toolkit toolkit_;
  Cudart cudart_;
  Cublas cublas_;
  Owned<Call::kCuDevicePrimaryCtxRelease, int> context_;
  Owned<Call::kCudaStreamDestroy, Stream> stream_;
  Owned<Call::kCudaEventDestroy, Event> event_;
  Owned<Call::kCublasDestroy, Blas> blas_;
  Owned<Call::kCuModuleUnload, Module> module_;
  std::array<Function, kKernelNames.size()> kernels_{};
};

}  // namespace denserun::cuda
