// Holds the product's and the simulator's prototypes and constants to NVIDIA's own headers.

#include "cuda/api.hpp"
#include "cuda/same_abi.hpp"
#include "cudasim/constants.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"

namespace simulated {
#include "cudasim/prototypes.inc"
}

// After the above, which their macros would rename.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

namespace denserun::testing {
namespace {

static_assert(!kSameAbi<decltype(&cudaMalloc), int (*)(void**, unsigned)>);

#define CHECK_PROTOTYPE(entry, symbol)                                        \
  static_assert(kSameAbi<decltype(entry)::Pointer, decltype(&::symbol)>);     \
  static_assert(kSameAbi<decltype(&simulated::symbol), decltype(&::symbol)>); \
  CHECK(std::string(name_of(decltype(entry)::kCall)) == #symbol)

using cuda::Cublas;
using cuda::Cudart;
using cuda::Driver;

TEST_CASE("prototypes") {
  CHECK_PROTOTYPE(Driver::init, cuInit);
  CHECK_PROTOTYPE(Driver::get_version, cuDriverGetVersion);
  CHECK_PROTOTYPE(Driver::count_devices, cuDeviceGetCount);
  CHECK_PROTOTYPE(Driver::get_device, cuDeviceGet);
  CHECK_PROTOTYPE(Driver::get_name, cuDeviceGetName);
  CHECK_PROTOTYPE(Driver::get_attribute, cuDeviceGetAttribute);
  CHECK_PROTOTYPE(Driver::retain_context, cuDevicePrimaryCtxRetain);
  CHECK_PROTOTYPE(Driver::release_context, cuDevicePrimaryCtxRelease_v2);
  CHECK_PROTOTYPE(Driver::set_context, cuCtxSetCurrent);
  CHECK_PROTOTYPE(Driver::exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
  CHECK_PROTOTYPE(Driver::wait_for_event, cuEventSynchronize);
  CHECK_PROTOTYPE(Driver::load_module, cuModuleLoadDataEx);
  CHECK_PROTOTYPE(Driver::get_function, cuModuleGetFunction);
  CHECK_PROTOTYPE(Driver::unload_module, cuModuleUnload);
  CHECK_PROTOTYPE(Driver::launch, cuLaunchKernel);
  CHECK_PROTOTYPE(cuda::PollingApi::query_event, cuEventQuery);
  CHECK_PROTOTYPE(cuda::RegistrationApi::add, cuMemHostRegister_v2);
  CHECK_PROTOTYPE(cuda::RegistrationApi::remove, cuMemHostUnregister);
  CHECK_PROTOTYPE(cuda::RegistrationApi::map, cuMemHostGetDevicePointer_v2);
  CHECK_PROTOTYPE(cuda::GraphApi::begin_capture, cuStreamBeginCapture_v2);
  CHECK_PROTOTYPE(cuda::GraphApi::end_capture, cuStreamEndCapture);
  CHECK_PROTOTYPE(cuda::GraphApi::launch, cuGraphLaunch);
  CHECK_PROTOTYPE(cuda::GraphApi::destroy_captured, cuGraphDestroy);
  CHECK_PROTOTYPE(cuda::GraphApi::destroy_executable, cuGraphExecDestroy);
  CHECK_PROTOTYPE(cuda::WorkspaceApi::set, cublasSetWorkspace_v2);
  CHECK_PROTOTYPE(Cudart::get_version, cudaRuntimeGetVersion);
  CHECK_PROTOTYPE(Cudart::get_memory, cudaMemGetInfo);
  CHECK_PROTOTYPE(Cudart::free, cudaFree);
  CHECK_PROTOTYPE(Cudart::allocate, cudaMalloc);
  CHECK_PROTOTYPE(Cudart::copy, cudaMemcpyAsync);
  CHECK_PROTOTYPE(Cudart::allocate_pinned, cudaHostAlloc);
  CHECK_PROTOTYPE(Cudart::free_pinned, cudaFreeHost);
  CHECK_PROTOTYPE(Cudart::hold_stream, cudaStreamWaitEvent);
  CHECK_PROTOTYPE(Cudart::create_stream, cudaStreamCreateWithFlags);
  CHECK_PROTOTYPE(Cudart::wait_for_stream, cudaStreamSynchronize);
  CHECK_PROTOTYPE(Cudart::destroy_stream, cudaStreamDestroy);
  CHECK_PROTOTYPE(Cudart::create_event, cudaEventCreateWithFlags);
  CHECK_PROTOTYPE(Cudart::record_event, cudaEventRecord);
  CHECK_PROTOTYPE(Cudart::destroy_event, cudaEventDestroy);
  CHECK_PROTOTYPE(Cublas::get_property, cublasGetProperty);
  CHECK_PROTOTYPE(Cublas::create, cublasCreate_v2);
  CHECK_PROTOTYPE(Cublas::destroy, cublasDestroy_v2);
  CHECK_PROTOTYPE(Cublas::set_stream, cublasSetStream_v2);
  CHECK_PROTOTYPE(Cublas::gemm, cublasSgemm_v2);
  CHECK_PROTOTYPE(Cublas::gemv, cublasSgemv_v2);
  static_assert(
      kSameAbi<decltype(&simulated::cublasLtGetVersion), decltype(&::cublasLtGetVersion)>);
}

// Current headers declare these two only for the driver's own build, so their text is searched.
TEST_CASE("the five-argument cuGraphInstantiate") {
  using Theirs = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);
  static_assert(kSameAbi<decltype(cuda::GraphApi::instantiate)::Pointer, Theirs>);
  static_assert(kSameAbi<decltype(&simulated::cuGraphInstantiate_v2), Theirs>);
  const std::string header = contents_of(DENSERUN_CUDA_INCLUDE_DIR "/cuda.h");
  for (const char* name : {name_of(Call::kCuGraphInstantiate), "cuGraphInstantiate"}) {
    const std::string declaration = cat("CUresult CUDAAPI ", name,
                                        "(CUgraphExec *phGraphExec, CUgraph hGraph, CUgraphNode "
                                        "*phErrorNode, char *logBuffer, size_t bufferSize);");
    CHECK((contains(header, declaration) || CUDA_VERSION < 12000));
  }
}

static_assert(cuda::kAttributePciBus == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
static_assert(cuda::kAttributePciDevice == CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID);
static_assert(cuda::kAttributePciDomain == CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
static_assert(cudasim::kPciBus == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
static_assert(cudasim::kPciDevice == CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID);
static_assert(cudasim::kPciDomain == CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID);
static_assert(status::kNotLicensed == CUDA_ERROR_DEVICE_NOT_LICENSED);
static_assert(status::kNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
static_assert(status::kInvalidPtx == CUDA_ERROR_INVALID_PTX);
static_assert(status::kNotFound == CUDA_ERROR_NOT_FOUND);
static_assert(status::kMpsRpcFailure == CUDA_ERROR_MPS_RPC_FAILURE);
static_assert(status::kMpsServerNotReady == CUDA_ERROR_MPS_SERVER_NOT_READY);
static_assert(status::kMpsMaxClients == CUDA_ERROR_MPS_MAX_CLIENTS_REACHED);
static_assert(status::kMpsMaxConnections == CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED);
static_assert(cuda::kAttributeCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cuda::kAttributeCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(cuda::kCaptureModeRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(cuda::kCaptureModeThreadLocal == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(cuda::kRegisterForMapping == CU_MEMHOSTREGISTER_DEVICEMAP);
static_assert(status::kNotReady == CUDA_ERROR_NOT_READY);
static_assert(cuda::kJitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
static_assert(cuda::kJitErrorLogSize == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(cuda::kHostToDevice == cudaMemcpyHostToDevice);
static_assert(cuda::kDeviceToHost == cudaMemcpyDeviceToHost);
static_assert(cuda::kStreamNonBlocking == cudaStreamNonBlocking);
static_assert(cuda::kEventBlockingSync == cudaEventBlockingSync);
static_assert(cuda::kEventDisableTiming == cudaEventDisableTiming);
static_assert(cuda::kPropertyMajor == MAJOR_VERSION);
static_assert(cuda::kPropertyMinor == MINOR_VERSION);
static_assert(cuda::kPropertyPatch == PATCH_LEVEL);
static_assert(cuda::kNoTranspose == CUBLAS_OP_N);
static_assert(cuda::kTranspose == CUBLAS_OP_T);
static_assert(status::kOutOfMemory == cudaErrorMemoryAllocation);
static_assert(status::kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(status::kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(status::kInvalidDevice == CUDA_ERROR_INVALID_DEVICE);
static_assert(status::kEccUncorrectable == CUDA_ERROR_ECC_UNCORRECTABLE);
static_assert(status::kJitCompilerNotFound == CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
static_assert(status::kUnsupportedPtx == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(status::kJitDisabled == CUDA_ERROR_JIT_COMPILATION_DISABLED);
static_assert(status::kOperatingSystem == CUDA_ERROR_OPERATING_SYSTEM);
static_assert(status::kInvalidHandle == CUDA_ERROR_INVALID_HANDLE);
static_assert(status::kLaunchTimeout == CUDA_ERROR_LAUNCH_TIMEOUT);
static_assert(status::kContextDestroyed == CUDA_ERROR_CONTEXT_IS_DESTROYED);
static_assert(status::kSystemNotReady == CUDA_ERROR_SYSTEM_NOT_READY);
static_assert(status::kDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
static_assert(status::kCompatNotSupported == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
static_assert(status::kMpsConnectionFailed == CUDA_ERROR_MPS_CONNECTION_FAILED);
static_assert(status::kNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
static_assert(status::kDeviceUnavailable == cudaErrorDevicesUnavailable);
static_assert(status::kCublasArchMismatch == CUBLAS_STATUS_ARCH_MISMATCH);
static_assert(cuda::kAttributeWatchdog == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
static_assert(cuda::kAttributeIntegrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(cuda::kAttributeComputeMode == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
static_assert(cudasim::kWatchdog == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
static_assert(cudasim::kIntegrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(cudasim::kComputeMode == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
static_assert(status::kUnknown == CUDA_ERROR_UNKNOWN);
static_assert(status::kCublasNotInitialized == CUBLAS_STATUS_NOT_INITIALIZED);
static_assert(status::kCublasAllocFailed == CUBLAS_STATUS_ALLOC_FAILED);

static_assert(cudasim::kInvalidValue == CUDA_ERROR_INVALID_VALUE);
static_assert(cudasim::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(cudasim::kNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
static_assert(cudasim::kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(cudasim::kDeviceUnavailable == cudaErrorDevicesUnavailable);
static_assert(cudasim::kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(cudasim::kInvalidDevice == CUDA_ERROR_INVALID_DEVICE);
static_assert(cudasim::kEccUncorrectable == CUDA_ERROR_ECC_UNCORRECTABLE);
static_assert(cudasim::kInvalidPtx == CUDA_ERROR_INVALID_PTX);
static_assert(cudasim::kJitCompilerNotFound == CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
static_assert(cudasim::kUnsupportedPtxVersion == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(cudasim::kInvalidHandle == CUDA_ERROR_INVALID_HANDLE);
static_assert(cudasim::kNotFound == CUDA_ERROR_NOT_FOUND);
static_assert(cudasim::kIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(cudasim::kLaunchOutOfResources == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
static_assert(cudasim::kLaunchTimeout == CUDA_ERROR_LAUNCH_TIMEOUT);
static_assert(cudasim::kMisalignedAddress == CUDA_ERROR_MISALIGNED_ADDRESS);
static_assert(cudasim::kLaunchFailed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(cudasim::kDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
static_assert(cudasim::kNotReady == CUDA_ERROR_NOT_READY);
static_assert(cudasim::kAlreadyRegistered == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
static_assert(cudasim::kNotPermitted == CUDA_ERROR_NOT_PERMITTED);
static_assert(cudasim::kNotSupported == CUDA_ERROR_NOT_SUPPORTED);
static_assert(cudasim::kCaptureUnsupported == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
static_assert(cudasim::kCaptureInvalidated == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
static_assert(cudasim::kRegisterMapped == CU_MEMHOSTREGISTER_DEVICEMAP);
static_assert(cudasim::kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(cudasim::kUnknown == CUDA_ERROR_UNKNOWN);
static_assert(cudasim::kBlasNotInitialized == CUBLAS_STATUS_NOT_INITIALIZED);
static_assert(cudasim::kBlasAllocFailed == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(cudasim::kBlasInvalidValue == CUBLAS_STATUS_INVALID_VALUE);
static_assert(cudasim::kBlasArchMismatch == CUBLAS_STATUS_ARCH_MISMATCH);
static_assert(cudasim::kBlasExecutionFailed == CUBLAS_STATUS_EXECUTION_FAILED);
static_assert(cudasim::kBlasInternalError == CUBLAS_STATUS_INTERNAL_ERROR);
static_assert(cudasim::kBlasNotSupported == CUBLAS_STATUS_NOT_SUPPORTED);
static_assert(cudasim::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cudasim::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(cudasim::kHostToDevice == cudaMemcpyHostToDevice);
static_assert(cudasim::kDeviceToHost == cudaMemcpyDeviceToHost);
static_assert(cudasim::kNonBlockingStream == cudaStreamNonBlocking);
static_assert(cudasim::kBlockingEvent == cudaEventBlockingSync);
static_assert(cudasim::kNoTranspose == CUBLAS_OP_N);
static_assert(cudasim::kTranspose == CUBLAS_OP_T);

// Names are looked up in the headers' text, since an older toolkit lacks the newest ones.
TEST_CASE("status names") {
  const std::string folder = DENSERUN_CUDA_INCLUDE_DIR;
  const std::vector<std::pair<Call, std::string>> headers{{Call::kCuInit, "/cuda.h"},
                                                          {Call::kCudaMalloc, "/driver_types.h"},
                                                          {Call::kCublasCreate, "/cublas_api.h"}};
  for (const auto& [call, header] : headers) {
    std::string text = contents_of(folder + header);
    std::erase(text, ' ');
    int known = 0;
    for (int status = 1; status < 1000; ++status) {
      const std::string name = status_name(call, status);
      const bool in_header = contains(text, '\n' + name + '=');
      if (!in_header && (contains(name, " status ") || CUDA_VERSION < 13000)) continue;
      if (call == Call::kCuInit && name.starts_with("cudaError")) continue;
      const std::string definition = cat('\n', name, '=', status);
      CHECK_MESSAGE((contains(text, definition + ',') || contains(text, definition + '\n')), name);
      ++known;
    }
    CHECK(known >= 9);
  }
}

}  // namespace
}  // namespace denserun::testing
