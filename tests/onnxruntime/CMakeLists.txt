# The other tests here take ONNX Runtime's wheel, and are for ./dev onnxruntime.
add_executable(onnxruntime_host host.cpp)
denserun_configure(onnxruntime_host)
target_link_libraries(onnxruntime_host PRIVATE onnx_runtime ${CMAKE_DL_LIBS})
add_dependencies(onnxruntime_host denserun_onnxruntime cudasim)

add_test(NAME onnxruntime COMMAND cudasim healthy -- $<TARGET_FILE:onnxruntime_host>
  $<TARGET_FILE:denserun_onnxruntime> ${PROJECT_SOURCE_DIR}/examples/models/fashion_mnist.onnx)
