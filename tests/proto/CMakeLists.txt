add_library(tpcd_proto_samples STATIC samples.c)
target_link_libraries(tpcd_proto_samples PUBLIC tpcd_proto PkgConfig::CHECK)

foreach(test wire/cursor wire/message wire/results frames/assembler config/settings readout/reader)
  cmake_path(GET test FILENAME name)
  tpcd_check(proto_${name} SOURCES ${test}.c LIBRARIES tpcd_proto_samples)
endforeach()
