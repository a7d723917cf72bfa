# Two components: `runtime` is what a box needs, and `development` what a host's build needs too.
# Every path that is installed is relative, so the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/denserun)
set(generated ${PROJECT_BINARY_DIR}/generated)

# Sets `variable` to the way from one GNUInstallDirs folder to another.
function(denserun_path_between variable from to)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${to} BASE_DIRECTORY ${CMAKE_INSTALL_FULL_${from}}
    OUTPUT_VARIABLE path)
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

install(TARGETS denserun EXPORT denserun_targets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# The library looks for the worker beside itself.
install(TARGETS denserun-worker DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)

denserun_path_between(bin_to_lib BINDIR LIBDIR)
if(TARGET denserun_cli)
  set_property(TARGET denserun_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS denserun_cli EXPORT denserun_targets COMPONENT runtime)

  configure_file(packaging/denserun.1.in ${generated}/denserun.1 @ONLY)
  install(FILES ${generated}/denserun.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT runtime)
  install(FILES packaging/completion.bash RENAME denserun
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT runtime)
  install(FILES config/default.toml config/edge.toml config/strict.toml
    DESTINATION ${CMAKE_INSTALL_DATADIR}/denserun COMPONENT runtime)
endif()
if(TARGET denserun-serve)
  set_property(TARGET denserun-serve APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS denserun-serve COMPONENT runtime)
  install(FILES packaging/alerts.yml packaging/kserve-runtime.yaml packaging/kubernetes.yaml packaging/nginx.conf
    DESTINATION ${CMAKE_INSTALL_DATADIR}/denserun COMPONENT runtime)
endif()
if(TARGET denserun_onnxruntime)
  set_property(TARGET denserun_onnxruntime PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS denserun_onnxruntime DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()
if(TARGET triton_denserun)
  set_property(TARGET triton_denserun PROPERTY INSTALL_RPATH $ORIGIN/../../..)
  install(TARGETS triton_denserun DESTINATION ${CMAKE_INSTALL_LIBDIR}/denserun/backends/denserun COMPONENT runtime)
endif()
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/denserun)
install(FILES LICENSE RENAME copyright DESTINATION ${doc_dir} COMPONENT runtime)
install(FILES CHANGELOG.md ${DENSERUN_NOTICES} DESTINATION ${doc_dir} COMPONENT runtime)

install(DIRECTORY include/denserun TYPE INCLUDE COMPONENT development)

# A program written for one release builds with every later one. The soname covers its binary.
write_basic_package_version_file(${generated}/denserunConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(EXPORT denserun_targets NAMESPACE denserun:: FILE denserunTargets.cmake
  DESTINATION ${package_dir} COMPONENT development)
install(FILES cmake/denserunConfig.cmake cmake/EmbedPolicy.cmake ${generated}/denserunConfigVersion.cmake
  DESTINATION ${package_dir} COMPONENT development)

denserun_path_between(lib_to_include LIBDIR INCLUDEDIR)
configure_file(cmake/denserun.pc.in ${generated}/denserun.pc @ONLY)
install(FILES ${generated}/denserun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
