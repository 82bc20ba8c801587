pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tpcd_proto STATIC ${sources})
target_link_libraries(tpcd_proto PUBLIC tpcd_core PkgConfig::MSGPACK PRIVATE PkgConfig::INIH)
