# What the wheel would hold, made without building the library a second time.
set(package ${PROJECT_BINARY_DIR}/python-package)
add_custom_target(python_package ALL
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${package}
  COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${package} > /dev/null
  DEPENDS _core denserun_cli denserun-worker)

# The tests in installed/ take the frameworks, and are for ./dev python.
add_test(NAME python WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND cudasim healthy -- ${Python_EXECUTABLE} -m pytest --quiet --ignore tests/python/installed)
set_tests_properties(python PROPERTIES
  TIMEOUT 600 ENVIRONMENT "PYTHONPATH=${package};DENSERUN_BUILD=${PROJECT_BINARY_DIR}")
