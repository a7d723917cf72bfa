add_subdirectory(cudasim)
