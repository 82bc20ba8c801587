# Finds the libraries that only the program needs. With TPCD_PROGRAM=AUTO, it decides by them.
set(absent "")
macro(tpcd_program_needs prefix)
  pkg_check_modules(${prefix} IMPORTED_TARGET GLOBAL ${ARGN})
  if(NOT ${prefix}_FOUND)
    list(APPEND absent ${ARGN})
  endif()
endmacro()
tpcd_program_needs(UV libuv>=1.42)
tpcd_program_needs(ZMQ libzmq>=4.3.4)
tpcd_program_needs(JSON json-c>=0.14)
# For running as a service: metrics over HTTP, and `tpcd top`.
tpcd_program_needs(SERVICE libmicrohttpd>=0.9.71 ncursesw)

# For `tpcd calibrate`. Its pkg-config file needs LAPACK's and BLAS's, which an environment or a
# cross-build may lack, so the compiler is asked.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES lapacke)
check_symbol_exists(LAPACKE_dpotrf lapacke.h TPCD_HAS_LAPACKE)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT TPCD_HAS_LAPACKE)
  unset(TPCD_HAS_LAPACKE CACHE)
  list(APPEND absent LAPACKE)
endif()

list(JOIN absent ", " absent)
if(absent AND TPCD_PROGRAM STREQUAL "AUTO")
  message(WARNING "The tpcd program is not built, for lack of: ${absent}")
  set(TPCD_PROGRAM OFF)
elseif(absent)
  message(FATAL_ERROR "The tpcd program lacks: ${absent}. docs/building.md lists what it needs")
endif()
