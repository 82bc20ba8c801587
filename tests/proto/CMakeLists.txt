add_library(tpcd_proto_samples STATIC samples.c)
target_link_libraries(tpcd_proto_samples PUBLIC tpcd_proto PkgConfig::CHECK)

foreach(name assembler cursor message reader results settings)
  tpcd_check(proto_${name} SOURCES ${name}.c LIBRARIES tpcd_proto_samples)
endforeach()
