# denserun_embed_policy(<target> <name> <file>)
#
# Compiles a policy file into a target. Its C and C++ sources can include "<name>.h", which defines
# the text as `static const char <name>[]`. Where the denserun command is at hand, a bad policy
# fails the build.
function(denserun_embed_policy target name file)
  if(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "denserun_embed_policy: \"${name}\" is not a C identifier")
  endif()
  get_filename_component(file "${file}" ABSOLUTE)
  if(NOT EXISTS "${file}" OR IS_DIRECTORY "${file}")
    message(FATAL_ERROR "denserun_embed_policy: there is no file ${file}")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/denserun_policies/${target}")

  # As characters, because any text would then need escaping, and C limits a string's length.
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
  file(GENERATE OUTPUT "${folder}/${name}.h"
    CONTENT "#pragma once\nstatic const char ${name}[] = {${characters}0};\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  target_include_directories(${target} PRIVATE "${folder}")

  if(TARGET denserun::cli AND NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT "${folder}/${name}.checked"
      COMMAND "${CMAKE_COMMAND}" -E env --unset=DENSERUN_POLICY
        $<TARGET_FILE:denserun::cli> policy "${file}" > /dev/null
      COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/${name}.checked"
      DEPENDS "${file}" denserun::cli
      COMMENT "Checking the policy ${file}"
      VERBATIM)
    # A source of the target would not do, since the target may be from another folder.
    add_custom_target(${target}_${name}_check DEPENDS "${folder}/${name}.checked")
    add_dependencies(${target} ${target}_${name}_check)
  endif()
endfunction()
