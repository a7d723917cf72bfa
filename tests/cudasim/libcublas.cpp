// The stand-in for libcublas.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "exports.hpp"
#include "gpu.hpp"
#include "holdings.hpp"
#include "products.hpp"
#include "trouble.hpp"

using namespace cudasim;

namespace {

constexpr std::uint64_t kDefaultWorkspaceBytes = 4 * kMebibyte;

/// Like the real one, it does not load without its cuBLASLt.
[[gnu::constructor]] void on_load() {
  if (cublasLtGetVersion() != 0) meet_trouble_at("libcublas");
}

std::string_view folder_of(const void* symbol) {
  Dl_info info{};
  ::dladdr(symbol, &info);
  const std::string_view file = info.dli_fname;
  return file.substr(0, file.rfind('/'));
}

std::string_view own_folder() { return folder_of(reinterpret_cast<const void*>(&on_load)); }

/// The box's own cuBLAS has the box's version. A second install has its folder's.
std::array<int, 3> own_version() {
  return own_folder().find("/cuda11.8") != std::string::npos ? std::array{11, 11, 3}
                                                             : box().hardware.cublas_version;
}

int create_status() {
  const char* cache = std::getenv("CUDA_CACHE_PATH");
  const bool lacks_cache =
      box().hardware.needs_jit_cache && (cache == nullptr || ::access(cache, W_OK) != 0);
  const bool mixed = folder_of(reinterpret_cast<const void*>(&cublasLtGetVersion)) != own_folder();
  return lacks_cache || mixed ? kBlasNotInitialized : box().hardware.create_status;
}

/// An operand that is `rows` by `columns` once `operation` has been applied.
Operand operand(const float* address, int operation, int rows, int columns, int leading) {
  if (operation == kTranspose) return {address, columns, rows, leading, true};
  // A dimension of zero makes the checks refuse an unknown operation.
  return {address, operation == kNoTranspose ? rows : 0, columns, leading};
}

}  // namespace

int cublasGetProperty(int property, int* value) {
  return call({"cublasGetProperty", Library::kCublas, Needs::kNothing, {kBlasInvalidValue}}, [&] {
    require(property >= 0 && property <= 2, "there is no such property");
    *value = own_version().at(static_cast<std::size_t>(property));
    return 0;
  });
}

int cublasCreate_v2(void** handle) {
  return call({"cublasCreate_v2",
               Library::kCublas,
               Needs::kContext,
               {kBlasNotInitialized, kBlasAllocFailed, kBlasArchMismatch, kBlasInternalError}},
              [&] {
                if (create_status() != 0 && fire()) return create_status();
                if (free_bytes() < kDefaultWorkspaceBytes) return kBlasAllocFailed;
                *handle = gpu().blas.add({});
                return 0;
              });
}

int cublasDestroy_v2(void* handle) {
  return call({"cublasDestroy_v2", Library::kCublas, Needs::kContext, {kBlasNotInitialized}, true},
              [&] {
                gpu().finish_all();
                gpu().blas.remove(handle);
                return 0;
              });
}

int cublasSetStream_v2(void* handle, void* stream) {
  return call(
      {"cublasSetStream_v2", Library::kCublas, Needs::kContext, {kBlasNotInitialized}, true}, [&] {
        gpu().streams.at(stream);
        Blas& blas = gpu().blas.at(handle);
        require(blas.stream == nullptr || blas.stream == stream,
                "one handle on two streams is not reproducible");
        blas = {stream};  // That drops the caller's workspace.
        return 0;
      });
}

int cublasSgemm_v2(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                   const float* alpha, const float* a, int lda, const float* b, int ldb,
                   const float* beta, float* c, int ldc) {
  return submit_product("cublasSgemm_v2", handle,
                        {operand(a, transpose_a, m, k, lda),
                         operand(b, transpose_b, k, n, ldb),
                         {c, m, n, ldc},
                         *alpha,
                         *beta,
                         false,
                         static_cast<std::uint64_t>(n)});
}

// A strided vector is a matrix of one row whose leading dimension is the stride.
int cublasSgemv_v2(void* handle, int transpose, int m, int n, const float* alpha, const float* a,
                   int lda, const float* x, int incx, const float* beta, float* y, int incy) {
  const bool transposed = transpose == kTranspose;
  const int inputs = transposed ? m : n;
  const int outputs = transposed ? n : m;
  return submit_product("cublasSgemv_v2", handle,
                        {operand(a, transpose, outputs, inputs, lda),
                         {x, 1, inputs, incx},
                         {y, 1, outputs, incy},
                         *alpha,
                         *beta,
                         true,
                         static_cast<std::uint64_t>(transposed ? n : 1)});
}
