tpcd_check(sim SOURCES frames.c particles.c signal.c stream.c LIBRARIES tpcd_core)
