# Debian wants man pages compressed. cpack runs this on the files that it has staged.
file(GLOB_RECURSE pages ${CPACK_TEMPORARY_DIRECTORY}/denserun.1)
execute_process(COMMAND gzip -9 --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)
