pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check>=0.15)

add_library(tpcd_check_main OBJECT main.c)
target_link_libraries(tpcd_check_main PUBLIC PkgConfig::CHECK)

# A Check program whose sources define add_tests(); see suite.h.
function(tpcd_check name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} tpcd_check_main)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CK_DEFAULT_TIMEOUT=300 LABELS c)
endfunction()

include(find_python.cmake)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# The same program with the strict back end in the GPU's place. Never installed.
add_executable(tpcd-strict)
target_link_libraries(tpcd-strict PRIVATE tpcd_daemon tpcd_gpu_strict)
set_target_properties(tpcd-strict PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# And with one that does no work, for tests/endurance/host_rate.py.
add_executable(tpcd-idle gpu/idle.c)
target_link_libraries(tpcd-idle PRIVATE tpcd_daemon)
set_target_properties(tpcd-idle PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
if(TPCD_SANITIZE) # these need large samples, and the self-test runs their code
  list(FILTER system_tests EXCLUDE REGEX
       "test_(calibrate_(drift|pads)|closed_loop|distorted_collisions|following)\\.py$")
endif()
foreach(file IN LISTS system_tests)
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "system_\\1" name ${file})
  add_test(NAME ${name} COMMAND ${TPCD_PYTHON} -B -m pytest -q ${file}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TPCD_BUILD_DIR=${PROJECT_BINARY_DIR}
                                          TIMEOUT 900)
endforeach()
