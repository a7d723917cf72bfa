denserun_embed_text(mischief_ptx.hpp kMischiefPtx ${CMAKE_CURRENT_SOURCE_DIR}/mischief.ptx)

add_library(qualification_card STATIC EXCLUDE_FROM_ALL card.cpp)
denserun_configure(qualification_card)
target_include_directories(qualification_card PUBLIC ..)
target_link_libraries(qualification_card PUBLIC denserun_core)

add_library(saboteur MODULE EXCLUDE_FROM_ALL saboteur.cpp)
denserun_configure(saboteur)
target_link_libraries(saboteur PRIVATE qualification_card)
target_link_options(saboteur PRIVATE LINKER:--exclude-libs,ALL)

add_executable(qualify EXCLUDE_FROM_ALL
  answers.cpp doctest.cpp failures.cpp main.cpp probes.cpp runner.cpp speed.cpp step.cpp table.cpp
  ../backend/backend_cases_test.cpp ${PROJECT_SOURCE_DIR}/bench/plain_cublas.cpp)
denserun_configure(qualify)
denserun_compile_by_folder(qualify)
set_source_files_properties(doctest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# What is timed is in the library, or in the plain loop.
target_compile_options(qualify PRIVATE -O1)
target_include_directories(qualify PRIVATE ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(qualify
  PRIVATE qualification_card denserun_workloads denserun_testing denserun_cli11 denserun_json)
add_dependencies(qualify cudasim denserun-worker saboteur)
