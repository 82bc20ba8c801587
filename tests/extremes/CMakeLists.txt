tpcd_check(extremes SOURCES extremes.c LIBRARIES tpcd_strict)
