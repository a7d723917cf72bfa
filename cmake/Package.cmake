# `cpack` makes one Debian package of both components.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The denserun maintainers")
set(CPACK_PACKAGE_DESCRIPTION "\
denserun runs small dense networks on an NVIDIA GPU. When the driver or cuBLAS
fails, it names the cause, answers from the CPU, and goes back to the GPU once
that works again. CUDA is optional, and is found at run time.

This package has the command, the server and its systemd unit, the library
and its worker, the C and C++ headers, and sample policies.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/compress_man_page.cmake)
if(TARGET denserun-serve)
  set(debian ${PROJECT_SOURCE_DIR}/packaging/debian)
  list(APPEND CPACK_PRE_BUILD_SCRIPTS ${debian}/add_system_files.cmake)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm triggers)
  list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${debian}/)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS init-system-helpers ${CPACK_DEBIAN_PACKAGE_DEPENDS})
  list(JOIN CPACK_DEBIAN_PACKAGE_DEPENDS ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # This also makes it run ldconfig.
# dpkg-shlibdeps reads only the build machine's libraries. A toolchain file names its own.
if(NOT CMAKE_CROSSCOMPILING AND NOT DEFINED CPACK_DEBIAN_PACKAGE_SHLIBDEPS)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

include(CPack)
