pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# A Check program whose sources define add_tests(); see suite.h.
function(tpcd_check name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(test_${name} ${arg_SOURCES} ${PROJECT_SOURCE_DIR}/tests/main.c)
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} PkgConfig::CHECK)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CK_DEFAULT_TIMEOUT=300)
endfunction()

add_subdirectory(device)
add_subdirectory(core)
add_subdirectory(proto)

# The same program with the strict back end in the GPU's place. Never installed.
add_executable(tpcd-strict)
target_link_libraries(tpcd-strict PRIVATE tpcd_daemon tpcd_gpu_strict)
set_target_properties(tpcd-strict PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
