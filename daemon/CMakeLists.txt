pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq)

# Objects, so that the tests can link the same program against another GPU back end.
file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(tpcd_daemon OBJECT ${sources})
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.c)
list(TRANSFORM commands REPLACE "(.+)\\.c$" "X(\\1)")
list(JOIN commands " " commands)
file(CONFIGURE OUTPUT command_list.h CONTENT "#define TPCD_COMMANDS(X) ${commands}\n")
target_include_directories(tpcd_daemon PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(tpcd_daemon PRIVATE TPCD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tpcd_daemon PUBLIC tpcd_proto PkgConfig::UV PkgConfig::ZMQ)

add_executable(tpcd)
target_link_libraries(tpcd PRIVATE tpcd_daemon tpcd_gpu)
set_target_properties(tpcd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tpcd)
