tpcd_check(species SOURCES species.c LIBRARIES tpcd_core)
