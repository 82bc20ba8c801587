add_library(tpcd_gpu STATIC absent.c)
target_link_libraries(tpcd_gpu PUBLIC tpcd_core)
