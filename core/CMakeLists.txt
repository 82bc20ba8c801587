file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "kernel_table\\.c$|_avx2\\.c$")
add_library(tpcd_core STATIC ${sources})
target_link_libraries(tpcd_core PUBLIC Threads::Threads m)

# The kernels are compiled once for each lane width, and cpu.c chooses at start-up.
function(tpcd_kernels lanes)
  add_library(tpcd_kernels_${lanes} OBJECT cpu/kernel_table.c)
  target_compile_definitions(tpcd_kernels_${lanes} PRIVATE TPCD_LANES=${lanes})
  target_compile_options(tpcd_kernels_${lanes} PRIVATE ${ARGN})
  target_sources(tpcd_core PRIVATE $<TARGET_OBJECTS:tpcd_kernels_${lanes}>)
endfunction()

tpcd_kernels(1)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  # A Kalman step is long chains of dependent operations, and this interleaves them.
  set(schedule "$<$<C_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  tpcd_kernels(8 ${avx2} "${schedule}")
  tpcd_kernels(16 ${avx2} "${schedule}" -mavx512f -mavx512dq -mavx512vl -mavx512bw)
  file(GLOB_RECURSE avx2_sources CONFIGURE_DEPENDS *_avx2.c)
  target_sources(tpcd_core PRIVATE ${avx2_sources})
  set_source_files_properties(${avx2_sources} PROPERTIES COMPILE_OPTIONS "${avx2}")
endif()
