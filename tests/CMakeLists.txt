denserun_find_headers(doctest doctest/doctest.h doctest-dev
  DEFINE DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_NO_POSIX_SIGNALS)

if(DENSERUN_SANITIZE MATCHES thread)
  # Under the simulator's LD_AUDIT, the loader has too little static TLS for the sanitizer.
  # And by default each worker would sleep for a second as it exits.
  set(sanitizer_environment
    GLIBC_TUNABLES=glibc.rtld.optional_static_tls=1048576 TSAN_OPTIONS=atexit_sleep_ms=0)
elseif(DENSERUN_SANITIZE MATCHES address)
  # The sanitizer guesses the bounds of a loaded library's thread-local block from its address.
  # Where the block lies 16 bytes into a page the guess is wild, and the leak check crashes.
  set(sanitizer_environment ASAN_OPTIONS=intercept_tls_get_addr=0)
endif()

add_subdirectory(cudasim)
add_subdirectory(fuzz)
if(NOT DENSERUN_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(install)
  add_subdirectory(qualification)
  add_subdirectory(triton)
endif()
if(TARGET denserun-serve AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(service)
endif()
find_library(DENSERUN_ONNX_RUNTIME onnxruntime)
if(TARGET denserun_onnxruntime AND DENSERUN_ONNX_RUNTIME)
  add_library(onnx_runtime INTERFACE)
  target_include_directories(onnx_runtime SYSTEM INTERFACE ${DENSERUN_ONNX_RUNTIME_INCLUDE_DIR})
  target_link_libraries(onnx_runtime INTERFACE ${DENSERUN_ONNX_RUNTIME})
  # conda-forge's build needs the newer libstdc++ that lies beside it, and finds it at run time.
  target_link_options(onnx_runtime INTERFACE LINKER:--allow-shlib-undefined)
  add_subdirectory(onnxruntime)
endif()
if(DENSERUN_BUILD_PYTHON)
  add_subdirectory(python)
endif()

add_library(denserun_onnx_writer STATIC testing/onnx_writer.cpp)
denserun_configure(denserun_onnx_writer)
target_include_directories(denserun_onnx_writer PUBLIC .)
target_link_libraries(denserun_onnx_writer PUBLIC denserun_support PRIVATE denserun_protozero)

add_library(denserun_testing STATIC
  testing/checks.cpp
  testing/fake_gpu.cpp
  testing/files.cpp
  testing/gpu.cpp
  testing/manual_clock.cpp
  testing/networks.cpp
  testing/onnx_checks.cpp
  testing/process.cpp
  testing/random_graph.cpp
  testing/rig.cpp)
denserun_configure(denserun_testing)
denserun_compile_by_folder(denserun_testing)
target_compile_options(denserun_testing PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(denserun_testing PUBLIC .)
target_compile_definitions(denserun_testing PRIVATE DENSERUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(denserun_testing
  PUBLIC denserun_onnx_writer denserun_core denserun_doctest cudasim_box)

add_library(denserun_test_main OBJECT testing/main.cpp)
denserun_configure(denserun_test_main)
target_link_libraries(denserun_test_main PRIVATE denserun_doctest)

# Builds one program from the *_test.cpp files that follow. Each file is a test of ctest's, with a
# simulated box of its own.
function(denserun_add_tests program label)
  add_executable(${program} ${ARGN})
  denserun_configure(${program})
  set_target_properties(${program} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
  # Optimising the tests takes far longer than it saves.
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE denserun_test_main denserun_testing)
  add_dependencies(${program} cudasim denserun-worker)
  if(DENSERUN_SANITIZE)
    # Millions of rows take minutes there, and go down no path that fewer do not.
    set(filter --test-suite-exclude=vast)
  endif()
  foreach(source IN LISTS ARGN)
    string(REPLACE _test.cpp "" name ${source})
    add_test(NAME ${name}
      COMMAND cudasim healthy -- $<TARGET_FILE:${program}> --source-file=*tests/${source} ${filter})
    set_tests_properties(${name} PROPERTIES
      LABELS ${label} TIMEOUT 600 FAIL_REGULAR_EXPRESSION "test cases: +0 "
      ENVIRONMENT "${sanitizer_environment}")
  endforeach()
endfunction()

find_path(DENSERUN_CUDA_INCLUDE_DIR cublasLt.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(DENSERUN_CUDA_INCLUDE_DIR)
  set(abi_test cuda/abi_test.cpp)
  set_source_files_properties(${abi_test} PROPERTIES
    COMPILE_OPTIONS "-idirafter;${DENSERUN_CUDA_INCLUDE_DIR}"
    COMPILE_DEFINITIONS DENSERUN_CUDA_INCLUDE_DIR="${DENSERUN_CUDA_INCLUDE_DIR}")
endif()

find_path(DENSERUN_NVML_INCLUDE_DIR nvml.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(DENSERUN_NVML_INCLUDE_DIR)
  list(APPEND abi_test cuda/nvml_abi_test.cpp)
  set_source_files_properties(cuda/nvml_abi_test.cpp PROPERTIES
    COMPILE_OPTIONS "-idirafter;${DENSERUN_NVML_INCLUDE_DIR}")
endif()

find_path(DENSERUN_ONNX_TEST_DATA pytorch-converted PATHS /usr/share/libonnx-testdata/data NO_CMAKE_FIND_ROOT_PATH)
if(DENSERUN_ONNX_TEST_DATA)
  set(conformance_test import/conformance_test.cpp)
  set_source_files_properties(${conformance_test} PROPERTIES
    COMPILE_DEFINITIONS DENSERUN_ONNX_TEST_DATA="${DENSERUN_ONNX_TEST_DATA}")
endif()

denserun_add_tests(unit_tests unit
  ${abi_test}
  backend/backend_cases_test.cpp
  backend/gpu_program_test.cpp
  binding_test.cpp
  cli/cli_test.cpp
  cli/columns_test.cpp
  cli/csv_test.cpp
  cli/hindsight_test.cpp
  cli/npy_test.cpp
  cli/operator_test.cpp
  cli/scenario_test.cpp
  cli/streaming_test.cpp
  cli/texts_test.cpp
  cuda/checksum_test.cpp
  cuda/fast_path_test.cpp
  cuda/pipeline_test.cpp
  cudasim/simulator_test.cpp
  diagnosis/consistency_test.cpp
  diagnosis/diagnose_test.cpp
  diagnosis/host_facts_test.cpp
  explain/explain_test.cpp
  ${conformance_test}
  import/categories_test.cpp
  import/discrete_test.cpp
  import/onnx_habits_test.cpp
  import/onnx_test.cpp
  import/quantised_test.cpp
  import/robots_test.cpp
  import/safetensors_test.cpp
  import/streaming_test.cpp
  import/wide_test.cpp
  isolation/isolation_test.cpp
  model/graph_test.cpp
  model/large_model_test.cpp
  model/model_file_test.cpp
  model/property_test.cpp
  model/weight_types_test.cpp
  policy/policy_test.cpp
  recovery/pace_test.cpp
  recovery/recovery_test.cpp
  scheduler/campaign_test.cpp
  scheduler/power_test.cpp
  scheduler/route_test.cpp
  scheduler/verification_test.cpp
  service/fair_queue_test.cpp
  support/support_test.cpp
  telemetry/journal_test.cpp
  telemetry/telemetry_test.cpp)
denserun_precompile(unit_tests)
if(NOT DENSERUN_SANITIZE)
  # Only there does the fast path use mapped memory.
  add_test(NAME backend/backend_cases_on_jetson
    COMMAND cudasim jetson -- $<TARGET_FILE:unit_tests> --source-file=*backend_cases_test.cpp)
endif()
target_link_libraries(unit_tests PRIVATE denserun_cli_files denserun_json denserun_protozero)

# Those in which threads race, which ThreadSanitizer runs too.
denserun_add_tests(threaded_tests threaded
  c_api_test.cpp
  cpu/cpu_model_test.cpp
  cpu/dense_test.cpp
  cpu/integer_test.cpp
  session_test.cpp
  scheduler/checks_test.cpp
  scheduler/comeback_test.cpp
  scheduler/first_use_test.cpp
  scheduler/helpers_test.cpp
  scheduler/investigation_test.cpp
  scheduler/realtime_test.cpp
  scheduler/reload_test.cpp
  scheduler/sharing_test.cpp
  scheduler/slowness_test.cpp
  scheduler/storm_test.cpp
  scheduler/sweep_test.cpp
  scheduler/transitions_test.cpp
  scheduler/waiting_test.cpp
  tuning_test.cpp)
target_sources(threaded_tests PRIVATE testing/allocations.cpp)
# It is by far the longest, so it starts first.
set_tests_properties(scheduler/sweep PROPERTIES COST 1000)
if(CMAKE_CROSSCOMPILING)
  set_source_files_properties(scheduler/sweep_test.cpp PROPERTIES COMPILE_DEFINITIONS DENSERUN_EMULATED)
  set_tests_properties(scheduler/sweep PROPERTIES TIMEOUT 1800)
endif()

add_executable(awkward_host isolation/host.cpp)
denserun_configure(awkward_host)
target_include_directories(awkward_host PRIVATE .)
target_link_libraries(awkward_host PRIVATE denserun::denserun cudasim_box)

# ./dev release builds it with GCC 7. It is here for clang-tidy.
add_executable(old_host EXCLUDE_FROM_ALL release/old_host.cpp)
denserun_configure(old_host)
target_link_libraries(old_host PRIVATE denserun::denserun)

add_custom_target(all_tests
  DEPENDS unit_tests threaded_tests awkward_host denserun_cli denserun_embed control_loop)
if(TARGET server_tests)
  add_dependencies(all_tests server_tests)
endif()

if(NOT DENSERUN_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  get_property(kernel_objects GLOBAL PROPERTY DENSERUN_KERNEL_OBJECTS)
  add_test(NAME binaries
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_binaries.sh ${PROJECT_BINARY_DIR} ${kernel_objects})
endif()

add_test(NAME debian_scripts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_debian_scripts.sh)

find_library(DENSERUN_STUB_DRIVER cuda NO_DEFAULT_PATH
  HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES lib64/stubs)
if(DENSERUN_STUB_DRIVER AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME real_libraries
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_real_libraries.sh $<TARGET_FILE:denserun_cli>
      ${PROJECT_SOURCE_DIR}/examples/models/fashion_mnist.onnx ${DENSERUN_STUB_DRIVER})
  set_tests_properties(real_libraries PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(DENSERUN_REQUIRE_TEST_DATA)
  foreach(data DENSERUN_CUDA_INCLUDE_DIR DENSERUN_NVML_INCLUDE_DIR DENSERUN_ONNX_TEST_DATA
      DENSERUN_STUB_DRIVER DENSERUN_BEAST_INCLUDE_DIR DENSERUN_STATIC_ZLIB)
    if(NOT ${data})
      message(SEND_ERROR "${data} was not found, so the tests that need it would be left out.")
    endif()
  endforeach()
endif()
