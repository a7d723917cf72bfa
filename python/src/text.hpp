#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace denserun::python {

/// The library's text may quote file names and a model's own names, which need not be UTF-8.
inline nanobind::str to_str(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nanobind::python_error();
  return nanobind::steal<nanobind::str>(decoded);
}

inline nanobind::bytes to_bytes(std::string_view bytes) {
  return nanobind::bytes(bytes.data(), bytes.size());
}

}  // namespace denserun::python
