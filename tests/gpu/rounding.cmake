# Fails if the kernels' PTX leaves a GPU free to round otherwise than a CPU does. An add, subtract
# or multiply with no rounding mode may be fused when it is compiled for the card.
file(GLOB files ${FOLDER}/kernels*.ptx)
if(NOT files)
  message(FATAL_ERROR "no PTX in ${FOLDER}")
endif()
set(loose "(add|sub|mul|mad)\\.f(32|64)|\\.approx|\\.ftz|div\\.full|[ \t](atom|red)\\.[a-z.]*f(32|64)")
foreach(file IN LISTS files)
  file(STRINGS ${file} exact REGEX "mul\\.rn\\.f32")
  file(STRINGS ${file} found REGEX "${loose}" LIMIT_COUNT 5)
  if(found OR NOT exact)
    message(FATAL_ERROR "${file} does not fix every rounding: ${found}")
  endif()
endforeach()
