option(TPCD_FUZZ "Link the fuzz targets to libFuzzer, as scripts/fuzz does" OFF)

# Without libFuzzer, each target gets a driver that feeds it seeded mutations of its corpus.
add_library(tpcd_fuzz_driver OBJECT driver.c)

file(GLOB_RECURSE targets CONFIGURE_DEPENDS ../fuzz_*.c)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tpcd_proto tpcd_core)
  if(TPCD_FUZZ)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name} PRIVATE tpcd_fuzz_driver)
  endif()
endforeach()

set(daemon ${PROJECT_SOURCE_DIR}/daemon)
target_sources(fuzz_stats PRIVATE ${daemon}/base/json.c ${daemon}/base/printable.c
                                  ${daemon}/clients/node_table.c ${daemon}/clients/stats_text.c)
target_link_libraries(fuzz_stats PRIVATE PkgConfig::JSON)
target_sources(fuzz_share PRIVATE ${daemon}/engine/share.c)
target_sources(fuzz_receipts PRIVATE ${daemon}/clients/receipt.c)
