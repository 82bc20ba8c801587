pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)
pkg_check_modules(MD REQUIRED IMPORTED_TARGET GLOBAL libmd)
find_library(CSV_LIBRARY csv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tpcd_proto STATIC ${sources})
target_link_libraries(tpcd_proto PUBLIC tpcd_core PkgConfig::MSGPACK
                      PRIVATE PkgConfig::INIH PkgConfig::MD ${CSV_LIBRARY})
