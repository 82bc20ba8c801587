file(GLOB sources CONFIGURE_DEPENDS *.c)
tpcd_check(core SOURCES ${sources} LIBRARIES tpcd_core)
