pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack>=3.1)
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET GLOBAL nettle>=3.4)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tpcd_proto STATIC ${sources})
set_source_files_properties(wire/results.c PROPERTIES COMPILE_DEFINITIONS
                            TPCD_VERSION="${PROJECT_VERSION}")
target_include_directories(tpcd_proto SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(tpcd_proto PUBLIC tpcd_core PkgConfig::MSGPACK
                      PRIVATE PkgConfig::NETTLE tpcd_csv tpcd_ini)
