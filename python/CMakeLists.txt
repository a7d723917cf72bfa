# The extension module, and the install component `python`, which is the whole of the wheel.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS PROTECT_STACK
  src/array_session.cpp
  src/log_relay.cpp
  src/module.cpp)
denserun_configure(_core)
denserun_compile_by_folder(_core)
target_link_libraries(_core PRIVATE denserun::denserun denserun_support)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
if(SKBUILD)
  # A wheel holds no links, so the library's file is named by its soname.
  set_property(TARGET denserun PROPERTY VERSION)
endif()

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY denserun DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES ${DENSERUN_NOTICES} DESTINATION denserun ${in_wheel})
install(TARGETS _core DESTINATION denserun ${in_wheel})
install(TARGETS denserun LIBRARY DESTINATION denserun/lib ${in_wheel} NAMELINK_SKIP)
install(TARGETS denserun-worker DESTINATION denserun/lib ${in_wheel})
foreach(program denserun_cli denserun-serve)
  if(TARGET ${program})
    set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib)
    add_dependencies(_core ${program})
    install(TARGETS ${program} DESTINATION denserun/bin ${in_wheel})
  endif()
endforeach()
if(TARGET denserun_onnxruntime)
  add_dependencies(_core denserun_onnxruntime)
  install(TARGETS denserun_onnxruntime DESTINATION denserun/lib ${in_wheel})
endif()
