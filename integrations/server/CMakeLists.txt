# The server is a program of its own, so that the command builds without it and without Boost.
find_path(DENSERUN_BEAST_INCLUDE_DIR boost/beast/http.hpp)
find_library(DENSERUN_STATIC_ZLIB libz.a)
if(NOT DENSERUN_BEAST_INCLUDE_DIR OR NOT DENSERUN_STATIC_ZLIB)
  message(STATUS "`denserun serve` is left out. It takes libboost-dev and zlib1g-dev.")
  return()
endif()

# All but the network, for the tests and the fuzzer too. Whoever links it adds the library.
add_library(denserun_server_core STATIC
  endpoint.cpp
  message.cpp
  options.cpp
  protocol/decompress.cpp
  protocol/infer.cpp
  protocol/infer_request.cpp
  protocol/json_body.cpp
  protocol/metadata.cpp
  protocol/predict.cpp
  protocol/tensors.cpp
  repository.cpp
  request_metrics.cpp
  service.cpp
  status_page.cpp
  work_queue.cpp)
denserun_configure(denserun_server_core)
denserun_compile_by_folder(denserun_server_core)
target_include_directories(denserun_server_core PUBLIC .)
target_link_libraries(denserun_server_core
  PUBLIC denserun_integration denserun_json PRIVATE denserun_toml ${DENSERUN_STATIC_ZLIB} Threads::Threads)

add_library(denserun_server STATIC http/connection.cpp http/http_server.cpp http/systemd.cpp program.cpp)
denserun_configure(denserun_server)
denserun_compile_by_folder(denserun_server)
target_include_directories(denserun_server SYSTEM PRIVATE ${DENSERUN_BEAST_INCLUDE_DIR})
target_compile_definitions(denserun_server PRIVATE
  BOOST_ASIO_DISABLE_CO_AWAIT BOOST_BEAST_USE_STD_STRING_VIEW)
if(DENSERUN_SANITIZE MATCHES thread)
  # GCC warns that the sanitizer cannot see Asio's fences. That could add a report, but hide none.
  target_compile_options(denserun_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
target_link_libraries(denserun_server PUBLIC denserun_server_core denserun::denserun PRIVATE denserun_cli11)

add_executable(denserun-serve main.cpp)
add_executable(denserun_service service_main.cpp)
set_target_properties(denserun_service PROPERTIES OUTPUT_NAME service)
foreach(target denserun-serve denserun_service)
  denserun_configure(${target})
  target_link_libraries(${target} PRIVATE denserun_server)
endforeach()
