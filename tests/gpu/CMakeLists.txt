add_library(tpcd_strict STATIC strict/job.c strict/kernels.c strict/memory.c strict/strict.c)
target_link_libraries(tpcd_strict PUBLIC tpcd_core)

add_library(tpcd_gpu_strict STATIC strict/as_gpu.c)
target_link_libraries(tpcd_gpu_strict PUBLIC tpcd_strict)

tpcd_check(strict_rules SOURCES rules.c LIBRARIES tpcd_strict)

if(TARGET tpcd_gpu_host)
  tpcd_check(cuda_host SOURCES cuda_host.c stand_in.c LIBRARIES tpcd_gpu_host tpcd_strict)
  add_test(NAME cuda_rounding
           COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/gpu
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/rounding.cmake)
endif()
