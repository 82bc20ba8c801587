# Each stand-in must answer as its library does, so the test needs all three libraries.
if(NOT (TPCD_HAS_LIBCSV AND INIH_FOUND AND SYSTEMD_FOUND))
  return()
endif()
add_executable(answers_of_libraries answers.c)
target_link_libraries(answers_of_libraries PRIVATE tpcd_csv tpcd_ini tpcd_notify)
add_executable(answers_of_stand_ins answers.c)
target_link_libraries(answers_of_stand_ins
                      PRIVATE tpcd_csv_stand_in tpcd_ini_stand_in tpcd_notify_stand_in)
add_test(NAME stand_ins
         COMMAND bash -ec [["$0" >expected.txt; "$1" >found.txt; cmp expected.txt found.txt]]
                 $<TARGET_FILE:answers_of_libraries> $<TARGET_FILE:answers_of_stand_ins>)
