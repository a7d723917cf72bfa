#include "cuda/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

namespace denserun::cuda {

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& error) {
  // With lazy binding, a mismatched cuBLASLt would load and then kill the process at first use.
  if (void* handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return SharedLibrary(handle);
  const char* reason = ::dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread in glibc.
  error = reason != nullptr ? reason : name + ": not found";
  return std::nullopt;
}

bool SharedLibrary::is_loaded(const std::string& name) {
  return ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD) != nullptr;
}

// Plain dlsym, because GPU-sharing layers hook it to enforce their quotas.
void* SharedLibrary::find(const char* symbol) const { return ::dlsym(handle_, symbol); }

std::string SharedLibrary::path_of(const char* symbol) const {
  Dl_info info{};
  void* address = find(symbol);
  return address != nullptr && ::dladdr(address, &info) != 0 ? info.dli_fname : "";
}

std::string SharedLibrary::path() const {
  const link_map* map = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

}  // namespace denserun::cuda
