add_library(denserun_workloads OBJECT EXCLUDE_FROM_ALL machine.cpp workloads.cpp)
denserun_configure(denserun_workloads)
target_include_directories(denserun_workloads PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)

add_custom_target(benchmarks)
function(denserun_add_benchmark name)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  denserun_configure(${name})
  target_link_libraries(${name} PRIVATE denserun_workloads ${ARGN})
  add_dependencies(benchmarks ${name})
endfunction()

denserun_add_benchmark(gpu_bench denserun_core)
target_sources(gpu_bench PRIVATE plain_cublas.cpp)
add_dependencies(gpu_bench denserun-worker)

set(for_this_machine -O3 -march=native -ffp-contract=fast ${DENSERUN_AVX512_QUIET})
set(for_avx2 ${for_this_machine})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(for_avx2 -O3 -mavx2 -mfma -ffp-contract=fast)
endif()

function(denserun_add_plain_eigen name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL plain_eigen.cpp)
  denserun_configure(${name})
  target_link_libraries(${name} PRIVATE denserun_workloads denserun_eigen)
  target_compile_definitions(${name} PRIVATE DENSERUN_PLAIN_EIGEN=${name} Eigen=Eigen_${name})
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()
denserun_add_plain_eigen(native_eigen ${for_this_machine})
denserun_add_plain_eigen(avx2_eigen ${for_avx2})

denserun_add_benchmark(cpu_bench denserun::denserun native_eigen avx2_eigen denserun_onnx_writer)
target_sources(cpu_bench PRIVATE peers.cpp)
set_source_files_properties(machine.cpp PROPERTIES COMPILE_OPTIONS "${for_this_machine}")

# The peers are optional. `./dev bench` installs them, and says where with CMAKE_PREFIX_PATH.
find_path(DENSERUN_ONNX_RUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(DENSERUN_ONNX_RUNTIME onnxruntime)
if(DENSERUN_ONNX_RUNTIME_INCLUDE_DIR AND DENSERUN_ONNX_RUNTIME)
  target_include_directories(cpu_bench SYSTEM PRIVATE ${DENSERUN_ONNX_RUNTIME_INCLUDE_DIR})
  target_link_libraries(cpu_bench PRIVATE ${DENSERUN_ONNX_RUNTIME})
  target_compile_definitions(cpu_bench PRIVATE DENSERUN_HAS_ONNX_RUNTIME)
  # conda-forge's build needs the newer libstdc++ that lies beside it, and finds it at run time.
  target_link_options(cpu_bench PRIVATE LINKER:--allow-shlib-undefined)
endif()
find_package(OpenVINO QUIET COMPONENTS Runtime)
if(OpenVINO_FOUND)
  target_link_libraries(cpu_bench PRIVATE openvino::runtime)
  target_compile_definitions(cpu_bench PRIVATE DENSERUN_HAS_OPEN_VINO)
endif()

denserun_add_benchmark(scaling_bench denserun::denserun)

denserun_add_benchmark(recovery_bench denserun_core cudasim_box)
add_dependencies(recovery_bench cudasim denserun-worker)

denserun_add_benchmark(scheduler_bench denserun::denserun cudasim_box)
add_dependencies(scheduler_bench cudasim)
