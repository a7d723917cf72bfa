// Hides NVIDIA's real libraries from the dynamic loader (see rtld-audit(7)), so that a simulated
// box is the same on every machine. It is built without the C library.

namespace {

const char* after_prefix(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return nullptr;
  }
  return text;
}

bool contains(const char* text, const char* part) {
  for (; *text != '\0'; ++text) {
    if (after_prefix(text, part) != nullptr) return true;
  }
  return false;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

unsigned la_version(unsigned version) { return version; }

/// The loader asks about each path that it is about to try, and skips those that get null.
const char* la_objsearch(const char* path, void* /*cookie*/, unsigned /*origin*/) {
  const bool nvidia = contains(path, "/libcuda.so") || contains(path, "/libcudart.so") ||
                      contains(path, "/libcublas") || contains(path, "/libnvidia-ml.so");
  return nvidia && !contains(path, "/cudasim-libs/") ? nullptr : path;
}
}
#pragma GCC visibility pop
