# For LD_PRELOAD in tests/system/test_node_recording.py.
add_library(slow_disk MODULE slow_disk.c)
set_target_properties(slow_disk PROPERTIES C_VISIBILITY_PRESET default)
