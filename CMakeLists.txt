cmake_minimum_required(VERSION 3.20...3.25)
project(tpcd VERSION 0.2.0 LANGUAGES C)

option(TPCD_CUDA "Build the CUDA back end where nvcc is found" ON)
set(TPCD_PROGRAM ON CACHE STRING
    "Build the tpcd program and not libtpcd alone: ON, OFF, or AUTO where its libraries are found")
option(TPCD_TESTS "Build the tests" ON)
option(TPCD_WERROR "Treat compiler warnings as errors" OFF)
option(TPCD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program and libtpcd share their objects. Hidden symbols keep calls direct and inlinable.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)

# Equal bytes on every machine need every rounding to be the one in the source.
set(c_options -ffp-contract=off -fno-math-errno
    -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(TPCD_WERROR)
  list(APPEND c_options -Werror)
endif()
if(TPCD_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # A build for finding faults keeps its asserts, and -O1 compiles far faster under the sanitizers.
  list(APPEND c_options ${sanitizers} -O1 -g1 -UNDEBUG -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")

if(TPCD_PROGRAM)
  include(daemon/libraries.cmake)
endif()
add_subdirectory(compat)
add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(gpu)
add_subdirectory(lib)
if(NOT TPCD_PROGRAM)
  return()
endif()
add_subdirectory(daemon)
add_subdirectory(deploy)

install(DIRECTORY config DESTINATION ${CMAKE_INSTALL_DATADIR}/tpcd)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(TPCD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
