tpcd_check(caps SOURCES caps.c crowd.c LIBRARIES tpcd_strict)

# The kernels once more, with a call at every basic block, so that their work can be counted.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT TPCD_SANITIZE)
  add_library(counted_kernels OBJECT ${PROJECT_SOURCE_DIR}/core/cpu/kernel_table.c)
  target_compile_definitions(counted_kernels PRIVATE TPCD_LANES=8
                                                     tpcd_cpu_kernels_8=counted_kernels)
  target_compile_options(counted_kernels PRIVATE -O1 -fsanitize-coverage=trace-pc
                                                 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  tpcd_check(growth SOURCES growth.c crowd.c LIBRARIES counted_kernels tpcd_core)
endif()
