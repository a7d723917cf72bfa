# CPack runs this. These files belong outside the prefix, so `cmake --install` leaves them out.
set(root ${CPACK_TEMPORARY_DIRECTORY})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/denserun.service DESTINATION ${root}/usr/lib/systemd/system NO_SOURCE_PERMISSIONS)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/serve.toml DESTINATION ${root}/etc/denserun NO_SOURCE_PERMISSIONS)
file(MAKE_DIRECTORY ${root}/etc/denserun/models)
