add_test(NAME pinned_hashes
         COMMAND ${TPCD_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/hashes.py
                 ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tpcd>)
set_tests_properties(pinned_hashes PROPERTIES LABELS pinned TIMEOUT 900)

add_custom_target(renew-hashes
                  COMMAND ${TPCD_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/hashes.py --renew
                          ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tpcd>
                  DEPENDS tpcd VERBATIM)
