pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv>=1.42)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq>=4.3.4)
pkg_check_modules(JSON REQUIRED IMPORTED_TARGET GLOBAL json-c>=0.14)

# Objects, so that the tests can link the same program against another GPU back end.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tpcd_daemon OBJECT ${sources})
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/commands commands/*.c)
list(TRANSFORM commands REPLACE "(.+)\\.c$" "X(\\1)")
list(JOIN commands " " commands)
file(CONFIGURE OUTPUT command_list.h CONTENT "#define TPCD_COMMANDS(X) ${commands}\n")
target_include_directories(tpcd_daemon PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(tpcd_daemon PRIVATE TPCD_VERSION="${PROJECT_VERSION}")
target_link_libraries(tpcd_daemon PUBLIC tpcd_proto PkgConfig::UV PkgConfig::ZMQ PkgConfig::XXHASH
                                         PkgConfig::JSON)

# What running as a service needs: metrics over HTTP, systemd's notifications, and `tpcd top`.
pkg_check_modules(SERVICE REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd>=0.9.71 ncursesw)
target_link_libraries(tpcd_daemon PUBLIC PkgConfig::SERVICE tpcd_notify)

# For `tpcd calibrate`. Its pkg-config file needs LAPACK's and BLAS's, which an environment or a
# cross-build may lack, so the compiler is asked.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES lapacke)
check_symbol_exists(LAPACKE_dpotrf lapacke.h TPCD_HAS_LAPACKE)
if(NOT TPCD_HAS_LAPACKE)
  unset(TPCD_HAS_LAPACKE CACHE)
  message(FATAL_ERROR "LAPACKE is absent; docs/building.md lists what tpcd needs")
endif()
target_link_libraries(tpcd_daemon PUBLIC lapacke)

# Makes FOLDER_assets.h, with a string such as plots_js for each file of the folder's web page.
function(tpcd_embed folder)
  file(GLOB assets CONFIGURE_DEPENDS tools/${folder}/*.js tools/${folder}/*.css
                                     tools/${folder}/*.html)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
  set(header "")
  foreach(asset IN LISTS assets)
    cmake_path(GET asset FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${asset} text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(APPEND header "static const char ${name}[] = \"${text}\";\n")
  endforeach()
  file(CONFIGURE OUTPUT ${folder}_assets.h CONTENT "@header@" @ONLY)
endfunction()
tpcd_embed(calibrate)
tpcd_embed(html)
tpcd_embed(live)
tpcd_embed(maps)
tpcd_embed(qa)
tpcd_embed(view)

add_executable(tpcd)
target_link_libraries(tpcd PRIVATE tpcd_daemon tpcd_gpu)
set_target_properties(tpcd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS tpcd)
