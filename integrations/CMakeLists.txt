# Each is a user of the library, which needs none of them.

add_library(denserun_integration INTERFACE)
target_include_directories(denserun_integration INTERFACE .)
target_link_libraries(denserun_integration INTERFACE denserun_support)

# A library that another program loads. It exports what its exports.map says, and stays loaded,
# since a runtime's threads may still be in its callbacks.
function(denserun_add_plugin target)
  add_library(${target} MODULE ${ARGN})
  denserun_configure(${target})
  denserun_compile_by_folder(${target})
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE denserun::denserun denserun_integration)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
endfunction()

add_subdirectory(onnxruntime)
add_subdirectory(server)
add_subdirectory(triton)

add_custom_target(integrations)
foreach(target denserun_onnxruntime denserun-serve triton_denserun)
  if(TARGET ${target})
    add_dependencies(integrations ${target})
  endif()
endforeach()
