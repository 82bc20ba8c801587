pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack>=3.1)
pkg_check_modules(MD REQUIRED IMPORTED_TARGET GLOBAL libmd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tpcd_proto STATIC ${sources})
target_link_libraries(tpcd_proto PUBLIC tpcd_core PkgConfig::MSGPACK
                      PRIVATE PkgConfig::MD tpcd_csv tpcd_ini)
