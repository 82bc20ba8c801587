# One node for the host, and a template for one on each GPU.
function(tpcd_unit file example name description environment addresses)
  set(at @)
  configure_file(service.in ${file} @ONLY)
  # systemd looks in lib, whatever the platform's folder for libraries is.
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION lib/systemd/system)
endfunction()
set(port tcp://127.0.0.1:56%i)
tpcd_unit(tpcd.service tpcd tpcd "" "" "")
tpcd_unit(tpcd@.service tpcd@0 tpcd-%i " on GPU %i"
          "Environment=CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=%i\n"
          "--input ${port}0 --output ${port}1 --stats ${port}2 --http 56%i3 ")

add_custom_command(OUTPUT tpcd.1.gz DEPENDS tpcd make-man-page VERBATIM
                   COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man-page $<TARGET_FILE:tpcd> tpcd.1.gz)
add_custom_target(man_page ALL DEPENDS tpcd.1.gz)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tpcd.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash RENAME tpcd
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES alerts.yml dashboard.json record.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/tpcd)
install(DIRECTORY slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/tpcd USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tpcd developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "online track reconstruction for time projection chambers")
set(CPACK_PACKAGE_DESCRIPTION "A node takes digits over ZeroMQ, and publishes clusters and tracks.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS procps) # the units' `kill`
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
