denserun_find_headers(cli11 CLI/CLI.hpp libcli11-dev)

add_library(denserun_cli_files STATIC
  denserun/csv.cpp
  denserun/csv_cells.cpp
  denserun/csv_header.cpp
  denserun/csv_layout.cpp
  denserun/csv_records.cpp
  denserun/fortran_order.cpp
  denserun/history.cpp
  denserun/inputs.cpp
  denserun/npy.cpp
  denserun/npy_dtype.cpp
  denserun/npy_header.cpp
  denserun/outputs.cpp
  denserun/ports.cpp
  denserun/text_lines.cpp)
denserun_configure(denserun_cli_files)
denserun_compile_by_folder(denserun_cli_files)
target_include_directories(denserun_cli_files INTERFACE denserun)
target_link_libraries(denserun_cli_files PUBLIC denserun_support PRIVATE denserun_json)

add_executable(denserun_cli
  denserun/arguments.cpp
  denserun/bench.cpp
  denserun/chunk_size.cpp
  denserun/commands.cpp
  denserun/findings.cpp
  denserun/main.cpp
  denserun/progress.cpp
  denserun/run.cpp
  denserun/status.cpp
  denserun/status_file.cpp)
denserun_configure(denserun_cli)
target_link_libraries(denserun_cli PRIVATE denserun_cli_files denserun::denserun denserun_cli11 denserun_json)
denserun_compile_by_folder(denserun_cli)
set_target_properties(denserun_cli PROPERTIES OUTPUT_NAME denserun EXPORT_NAME cli)
add_executable(denserun::cli ALIAS denserun_cli)

# As C++17, which keeps the public headers to that.
add_executable(denserun_embed embed/main.cpp)
denserun_configure(denserun_embed)
target_link_libraries(denserun_embed PRIVATE denserun::denserun)
set_target_properties(denserun_embed PROPERTIES OUTPUT_NAME embed CXX_STANDARD 17)

# The service is optional, and is left out of sanitized builds since cpp-httplib comes compiled.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND NOT DENSERUN_SANITIZE)
  pkg_check_modules(DENSERUN_HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
  if(DENSERUN_HTTPLIB_FOUND)
    add_executable(denserun_service service/main.cpp service/predictor.cpp service/routes.cpp)
    denserun_configure(denserun_service)
    denserun_compile_by_folder(denserun_service)
    target_link_libraries(denserun_service
      PRIVATE denserun::denserun denserun_json PkgConfig::DENSERUN_HTTPLIB Threads::Threads)
    set_target_properties(denserun_service PROPERTIES OUTPUT_NAME service CXX_STANDARD 17)
  endif()
endif()
