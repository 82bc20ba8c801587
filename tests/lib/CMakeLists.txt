tpcd_check(library SOURCES api.c LIBRARIES tpcd_library Threads::Threads m)
tpcd_check(library_stream SOURCES stream.c LIBRARIES tpcd_library)
tpcd_check(library_events SOURCES events.c LIBRARIES tpcd_library m)
tpcd_check(library_gpu SOURCES gpu.c LIBRARIES tpcd_library_objects tpcd_gpu_strict)

add_test(NAME library_installed
         COMMAND ${TPCD_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/test_installed.py)
list(JOIN sanitizers " " consumer_flags)
set_tests_properties(library_installed PROPERTIES TIMEOUT 900 ENVIRONMENT
  "TPCD_BUILD_DIR=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};CFLAGS=${consumer_flags}")
