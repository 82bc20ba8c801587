tpcd_check(core LIBRARIES tpcd_core
  SOURCES scene.c base/maths.c base/pool.c track/searches.c stages/fit/fit.c
          stages/loopers/loopers.c stages/v0s/v0s.c stages/collisions/collisions.c
          stages/bundles/bundles.c stages/kinks/kinks.c pipeline/frames.c pipeline/tracking.c)
tpcd_check(forecast SOURCES runtime/forecast.c LIBRARIES tpcd_strict)
tpcd_check(correction_table SOURCES pipeline/correction_table.c LIBRARIES tpcd_core)
tpcd_check(phases SOURCES pipeline/phases.c LIBRARIES tpcd_strict)
tpcd_check(pages SOURCES stages/pages/pages.c LIBRARIES tpcd_strict)
file(GLOB cluster_sources CONFIGURE_DEPENDS stages/clusters/*.c)
tpcd_check(clusters SOURCES ${cluster_sources} LIBRARIES tpcd_strict)
tpcd_check(species SOURCES stages/fit/species.c LIBRARIES tpcd_core)
tpcd_check(packing SOURCES stages/packing/packing.c stages/packing/round_trip.c
                   LIBRARIES tpcd_strict)
tpcd_check(extremes SOURCES pipeline/extremes.c stages/packing/round_trip.c LIBRARIES tpcd_strict)
file(GLOB sim_sources CONFIGURE_DEPENDS sim/*.c)
tpcd_check(sim SOURCES ${sim_sources} LIBRARIES tpcd_core)
tpcd_check(selftest SOURCES selftest/selftest.c LIBRARIES tpcd_strict)
tpcd_check(caps SOURCES pipeline/caps.c pipeline/crowd.c LIBRARIES tpcd_strict)

# The kernels once more, with a call at every basic block, so that their work can be counted.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT TPCD_SANITIZE)
  add_library(counted_kernels OBJECT ${PROJECT_SOURCE_DIR}/core/cpu/kernel_table.c)
  target_compile_definitions(counted_kernels PRIVATE TPCD_LANES=8
                                                     tpcd_cpu_kernels_8=counted_kernels)
  target_compile_options(counted_kernels PRIVATE -O1 -fsanitize-coverage=trace-pc
                                                 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  tpcd_check(growth SOURCES pipeline/growth.c pipeline/crowd.c
                    LIBRARIES counted_kernels tpcd_core)
endif()
