add_library(tpcd_gpu_strict STATIC ${PROJECT_SOURCE_DIR}/gpu/absent.c)
target_link_libraries(tpcd_gpu_strict PUBLIC tpcd_core)
