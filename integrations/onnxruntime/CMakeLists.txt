# It links nothing of ONNX Runtime's, and takes only its headers, of version 1.24 or later.
find_path(DENSERUN_ONNX_RUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT DENSERUN_ONNX_RUNTIME_INCLUDE_DIR)
  message(STATUS "The ONNX Runtime plugin is left out. Name that one's prefix in CMAKE_PREFIX_PATH.")
  return()
endif()

denserun_add_plugin(denserun_onnxruntime
  factory.cpp
  kernel.cpp
  objections.cpp
  onnx_export.cpp
  part.cpp
  partition.cpp
  provider.cpp
  snapshot.cpp)
target_include_directories(denserun_onnxruntime SYSTEM PRIVATE ${DENSERUN_ONNX_RUNTIME_INCLUDE_DIR})
target_link_libraries(denserun_onnxruntime PRIVATE denserun_protozero)
