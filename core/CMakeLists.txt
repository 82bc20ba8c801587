file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(tpcd_core STATIC ${sources})
target_link_libraries(tpcd_core PUBLIC Threads::Threads m)
