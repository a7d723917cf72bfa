denserun_embed_text(default_policy.hpp kDefaultPolicy ${PROJECT_SOURCE_DIR}/config/default.toml)
denserun_embed_text(known_issues.hpp kKnownIssues ${PROJECT_SOURCE_DIR}/config/known_issues.toml)
denserun_embed_text(kernels_ptx.hpp kKernelsPtx ${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels.ptx)

add_library(denserun_internal_headers INTERFACE)
target_include_directories(denserun_internal_headers INTERFACE . ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(denserun_internal_headers INTERFACE denserun_support)

# One build of a source of CPU kernels. Those for wider vectors are optimised in every configuration:
# without inlining they would share functions with the baseline (see cpu/lanes.hpp). Instrumenting
# optimised tiles takes ten minutes, so sanitizers see only the plainest, which has the same source.
function(denserun_add_kernels name source)
  set(target denserun_kernels_${name})
  add_library(${target} OBJECT cpu/${source}.cpp)
  if(name MATCHES "Baseline|Portable" AND DENSERUN_SANITIZE)
    denserun_configure(${target})
  else()
    denserun_configure(${target} UNSANITIZED)
    target_compile_options(${target} PRIVATE -O2)
  endif()
  target_link_libraries(${target} PRIVATE denserun_internal_headers denserun_eigen)
  target_compile_definitions(${target} PRIVATE
    DENSERUN_KERNELS=k${name}Kernels Eigen=Eigen${name} EIGEN_NO_DEBUG EIGEN_DONT_PARALLELIZE)
  # In integers a row has the same bits in every tile, so the compiler may not choose what to fuse.
  target_compile_options(${target} PRIVATE
    -ffp-contract=$<IF:$<STREQUAL:${source},kernels>,fast,off> -fno-math-errno ${ARGN})
  set_property(GLOBAL APPEND PROPERTY DENSERUN_KERNEL_OBJECTS $<TARGET_OBJECTS:${target}>)
endfunction()

denserun_add_kernels(Baseline kernels)
denserun_add_kernels(PortableInteger integer_kernels)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  denserun_add_kernels(Avx2 kernels -mavx2 -mfma -mf16c)
  denserun_add_kernels(Avx2Integer integer_kernels -mavx2)
  if(NOT DENSERUN_SANITIZE)
    denserun_add_kernels(Avx512 kernels -mavx512f -mavx512dq -mfma ${DENSERUN_AVX512_QUIET})
    denserun_add_kernels(Avx512Integer integer_kernels -mavx512f -mavx512dq -mavx512bw -mavx512vnni)
    set(kernel_definitions DENSERUN_HAS_AVX512)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  denserun_add_kernels(ArmInteger integer_kernels -march=armv8.2-a+dotprod)
endif()
get_property(kernel_objects GLOBAL PROPERTY DENSERUN_KERNEL_OBJECTS)

# Everything, for the shared library to take whole and the worker and the tests to pick from.
add_library(denserun_core STATIC
  ${kernel_objects}
  api/binding.cpp
  api/c_api.cpp
  api/model.cpp
  api/model_builder.cpp
  api/policy.cpp
  api/runtime.cpp
  api/session.cpp
  api/tuning.cpp
  backend/call.cpp
  backend/chains.cpp
  backend/device_facts.cpp
  backend/fast_path.cpp
  backend/fault_injector.cpp
  backend/gpu_graph.cpp
  backend/gpu_program.cpp
  backend/library_files.cpp
  backend/lowering.cpp
  backend/staging.cpp
  backend/statuses.cpp
  cpu/aligned_floats.cpp
  cpu/copies.cpp
  cpu/cpu_graph.cpp
  cpu/cpu_model.cpp
  cpu/dispatch.cpp
  cpu/grids.cpp
  cpu/integer_weights.cpp
  cpu/packed_sums.cpp
  cpu/packed_weights.cpp
  cpu/precision_choice.cpp
  cpu/scratch_plan.cpp
  cpu/thread_pool.cpp
  cuda/cuda_backend.cpp
  cuda/cuda_device.cpp
  cuda/gpu_model.cpp
  cuda/graph_cache.cpp
  cuda/host_memory.cpp
  cuda/library_search.cpp
  cuda/nvml.cpp
  cuda/options.cpp
  cuda/product_checksums.cpp
  cuda/shared_library.cpp
  diagnosis/box_checks.cpp
  diagnosis/diagnose.cpp
  diagnosis/driver_rules.cpp
  diagnosis/evidence.cpp
  diagnosis/hardware_facts.cpp
  diagnosis/hardware_rules.cpp
  diagnosis/host_facts.cpp
  diagnosis/host_inspector.cpp
  diagnosis/host_rules.cpp
  diagnosis/kernel_log.cpp
  diagnosis/library_rules.cpp
  diagnosis/other_causes.cpp
  diagnosis/ranking.cpp
  diagnosis/rule_input.cpp
  diagnosis/running_rules.cpp
  diagnosis/surroundings.cpp
  diagnosis/symptoms.cpp
  diagnosis/unknown_cause.cpp
  doctor/doctor.cpp
  doctor/drill.cpp
  doctor/explain.cpp
  doctor/support_bundle.cpp
  explain/clues.cpp
  explain/explanation.cpp
  explain/line_scanner.cpp
  explain/log_facts.cpp
  explain/log_reader.cpp
  explain/names.cpp
  explain/phrase_finder.cpp
  explain/status_text.cpp
  import/file_kind.cpp
  import/layer_order.cpp
  import/onnx_attributes.cpp
  import/onnx_classical.cpp
  import/onnx_constant.cpp
  import/onnx_einsum.cpp
  import/onnx_elementwise.cpp
  import/onnx_encoders.cpp
  import/onnx_functions.cpp
  import/onnx_halves.cpp
  import/onnx_import.cpp
  import/onnx_integers.cpp
  import/onnx_layers.cpp
  import/onnx_node.cpp
  import/onnx_proto.cpp
  import/onnx_quantised.cpp
  import/onnx_recurrent.cpp
  import/onnx_row_numbers.cpp
  import/onnx_rows.cpp
  import/onnx_shapes.cpp
  import/onnx_texts.cpp
  import/onnx_translation.cpp
  import/onnx_windows.cpp
  import/safetensors_file.cpp
  import/safetensors_import.cpp
  import/shape.cpp
  import/tensor.cpp
  import/tensor_graph.cpp
  import/tensor_graph_host.cpp
  import/tensor_indexing.cpp
  import/tensor_layout.cpp
  import/tensor_math.cpp
  import/tensor_one_hot.cpp
  import/value_facts.cpp
  incidents/async_diagnoser.cpp
  incidents/incident_log.cpp
  isolation/channel.cpp
  isolation/exit_gate.cpp
  isolation/isolated_backend.cpp
  isolation/process_host.cpp
  isolation/protocol.cpp
  isolation/serve.cpp
  isolation/shared_memory.cpp
  isolation/thread_host.cpp
  isolation/worker_clock.cpp
  launch/launch.cpp
  launch/nvml_reader.cpp
  model/batch.cpp
  model/categories.cpp
  model/description.cpp
  model/device_graph.cpp
  model/evaluation.cpp
  model/exactness.cpp
  model/folding.cpp
  model/formulas.cpp
  model/functions.cpp
  model/fusion.cpp
  model/gaps.cpp
  model/graph.cpp
  model/host_operations.cpp
  model/host_program.cpp
  model/model_file.cpp
  model/plan.cpp
  model/reference.cpp
  model/repeated_samples.cpp
  model/rounding.cpp
  model/row_check.cpp
  model/samples.cpp
  model/selections.cpp
  model/text_input.cpp
  model/upgrade.cpp
  model/vocabulary.cpp
  model/weight_types.cpp
  model/weights.cpp
  policy/printer.cpp
  policy/reader.cpp
  recovery/breaker.cpp
  recovery/device_health.cpp
  recovery/incident_book.cpp
  recovery/initial_config.cpp
  recovery/notes.cpp
  recovery/pace.cpp
  recovery/recovery_plan.cpp
  recovery/replica_state.cpp
  scheduler/admission.cpp
  scheduler/agenda.cpp
  scheduler/chunk_io.cpp
  scheduler/cost_curve.cpp
  scheduler/current_model.cpp
  scheduler/device.cpp
  scheduler/engine.cpp
  scheduler/feedback.cpp
  scheduler/health_summary.cpp
  scheduler/job.cpp
  scheduler/job_queue.cpp
  scheduler/job_timing.cpp
  scheduler/prober.cpp
  scheduler/replica.cpp
  scheduler/request.cpp
  scheduler/retry_loop.cpp
  scheduler/route.cpp
  scheduler/served_model.cpp
  scheduler/warmth.cpp
  startup/launch_overrides.cpp
  startup/worker_starter.cpp
  telemetry/incident_text.cpp
  telemetry/journal_writer.cpp
  telemetry/log.cpp
  telemetry/report.cpp
  telemetry/reporter.cpp
  verify/host_ledger.cpp
  verify/mismatch_review.cpp
  verify/verifier.cpp)
denserun_configure(denserun_core)
denserun_compile_by_folder(denserun_core)
denserun_precompile(denserun_core)
# For the reference's products. At -O2, GCC otherwise leaves a loop of unknown length as it is.
target_compile_options(denserun_core PRIVATE -ftree-vectorize)
target_compile_definitions(denserun_core PRIVATE ${kernel_definitions})
target_link_libraries(denserun_core
  PUBLIC denserun_internal_headers Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE denserun_json denserun_protozero denserun_spdlog denserun_toml)

denserun_fingerprint(protocol
  backend/backend.hpp backend/call.hpp backend/device_facts.hpp backend/fast_path.hpp backend/fault.hpp
  ../support/digest.hpp backend/glitch.hpp backend/gpu_readings.hpp backend/ledger.hpp
  backend/staging.cpp cuda/options.cpp isolation/protocol.hpp isolation/shared_memory.hpp)
set_property(SOURCE isolation/protocol.cpp telemetry/report.cpp APPEND PROPERTY
  COMPILE_DEFINITIONS DENSERUN_VERSION="${PROJECT_VERSION}")
set_property(SOURCE isolation/protocol.cpp APPEND PROPERTY
  COMPILE_DEFINITIONS DENSERUN_PROTOCOL_FINGERPRINT="${protocol}")

add_executable(denserun-worker worker/main.cpp)
denserun_configure(denserun-worker)
target_link_libraries(denserun-worker PRIVATE denserun_core)

add_library(denserun SHARED $<TARGET_OBJECTS:denserun_core> ${kernel_objects})
add_library(denserun::denserun ALIAS denserun)
denserun_configure(denserun)
add_dependencies(denserun denserun_core denserun-worker)
target_include_directories(denserun PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(denserun INTERFACE cxx_std_17)
# Before glibc 2.34, a host that is linked without it counts references with no atomics.
target_link_options(denserun INTERFACE -pthread)
target_link_libraries(denserun PRIVATE denserun_support Threads::Threads ${CMAKE_DL_LIBS})
# nodelete: an abandoned thread may still be running this code when a host calls dlclose.
target_link_options(denserun PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,nodelete)
set_target_properties(denserun PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
