tpcd_check(host SOURCES engine/host.c ${PROJECT_SOURCE_DIR}/daemon/engine/gpu_signs.c
                LIBRARIES tpcd_proto)
tpcd_check(retention SOURCES engine/retention.c ${PROJECT_SOURCE_DIR}/daemon/engine/retention.c)

# For LD_PRELOAD in tests/system/test_node_recording.py.
add_library(slow_disk MODULE node/slow_disk.c)
set_target_properties(slow_disk PROPERTIES C_VISIBILITY_PRESET default)
