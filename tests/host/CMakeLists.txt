tpcd_check(host SOURCES host.c ${PROJECT_SOURCE_DIR}/daemon/engine/gpu_signs.c LIBRARIES tpcd_proto)
tpcd_check(retention SOURCES retention.c ${PROJECT_SOURCE_DIR}/daemon/engine/retention.c)
