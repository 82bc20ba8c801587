tpcd_check(pages SOURCES pages.c LIBRARIES tpcd_strict)
