add_library(denserun_support STATIC file.cpp hash.cpp text.cpp)
denserun_configure(denserun_support)
target_include_directories(denserun_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(denserun_support PRIVATE denserun_xxhash)
