add_library(denserun_workloads OBJECT EXCLUDE_FROM_ALL workloads.cpp)
denserun_configure(denserun_workloads)
target_include_directories(denserun_workloads PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_custom_target(benchmarks)
function(denserun_add_benchmark name)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp)
  denserun_configure(${name})
  target_link_libraries(${name} PRIVATE denserun_workloads ${ARGN})
  add_dependencies(benchmarks ${name})
endfunction()

denserun_add_benchmark(gpu_bench denserun::denserun)

denserun_add_benchmark(cpu_bench denserun::denserun denserun_eigen)
target_compile_options(cpu_bench PRIVATE -O3 -march=native -ffp-contract=fast ${DENSERUN_AVX512_QUIET})

denserun_add_benchmark(recovery_bench denserun_core cudasim_box)
add_dependencies(recovery_bench cudasim denserun-worker)
