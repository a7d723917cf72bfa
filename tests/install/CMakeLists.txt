add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_hosts.sh ${PROJECT_BINARY_DIR} moved)
set_tests_properties(install PROPERTIES TIMEOUT 600)
