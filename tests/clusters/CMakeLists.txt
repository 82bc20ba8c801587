tpcd_check(clusters
  SOURCES bench.c calibrated.c given.c input.c noisy.c random.c reference.c shapes.c
  LIBRARIES tpcd_strict)
