add_library(tpcd_strict STATIC strict/job.c strict/kernels.c strict/memory.c strict/strict.c)
target_link_libraries(tpcd_strict PUBLIC tpcd_core)

add_library(tpcd_gpu_strict STATIC strict/as_gpu.c)
target_link_libraries(tpcd_gpu_strict PUBLIC tpcd_strict)
