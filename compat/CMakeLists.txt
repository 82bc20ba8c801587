# Three libraries that some systems lack, conda-forge among them. The targets tpcd_csv, tpcd_ini and
# tpcd_notify are the system's library where there is one, and else a stand-in from this folder.
include(CheckSymbolExists)

function(tpcd_library_or_stand_in folder name found library)
  add_library(tpcd_${folder}_stand_in STATIC EXCLUDE_FROM_ALL ${folder}/${folder}.c)
  target_include_directories(tpcd_${folder}_stand_in PUBLIC ${folder})
  add_library(tpcd_${folder} INTERFACE)
  if(found)
    target_link_libraries(tpcd_${folder} INTERFACE ${library})
  else()
    message(STATUS "${name} is absent: using compat/${folder}")
    target_link_libraries(tpcd_${folder} INTERFACE tpcd_${folder}_stand_in)
  endif()
endfunction()

# libcsv has no pkg-config file. The compiler is asked, since that of an environment or of a
# cross-build cannot use the host's copy, which find_library might see.
if(NOT TPCD_HAS_LIBCSV)
  unset(TPCD_HAS_LIBCSV CACHE)
endif()
set(CMAKE_REQUIRED_LIBRARIES csv)
check_symbol_exists(csv_parse csv.h TPCD_HAS_LIBCSV)
tpcd_library_or_stand_in(csv libcsv "${TPCD_HAS_LIBCSV}" csv)

pkg_check_modules(INIH QUIET IMPORTED_TARGET GLOBAL inih>=49)
tpcd_library_or_stand_in(ini inih "${INIH_FOUND}" PkgConfig::INIH)

if(TPCD_PROGRAM)
  pkg_check_modules(SYSTEMD QUIET IMPORTED_TARGET GLOBAL libsystemd)
  tpcd_library_or_stand_in(notify libsystemd "${SYSTEMD_FOUND}" PkgConfig::SYSTEMD)
endif()
