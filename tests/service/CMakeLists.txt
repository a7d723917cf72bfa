add_executable(set_trouble set_trouble.cpp)
denserun_configure(set_trouble)
target_link_libraries(set_trouble PRIVATE cudasim_box)

add_test(NAME service
  COMMAND cudasim healthy -- python3 ${CMAKE_CURRENT_SOURCE_DIR}/service_test.py ${PROJECT_BINARY_DIR})
set_tests_properties(service PROPERTIES TIMEOUT 120)
