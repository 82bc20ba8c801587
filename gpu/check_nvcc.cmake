# Sets `failure` to why nvcc cannot make code for this build's programs, or to "" if it can. Each
# nvcc refuses host compilers newer than itself, and its objects must link with the C compiler's.
function(tpcd_check_nvcc failure)
  set(${failure} "" PARENT_SCOPE)
  set(tools "${CUDAToolkit_NVCC_EXECUTABLE} ${CUDAToolkit_VERSION} ${ARGN}")
  if(tools STREQUAL TPCD_WORKING_NVCC)
    return()
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/check_nvcc)
  file(WRITE ${folder}/kernel.cu "#include <utility>\n__global__ void kernel() {}\n"
                                 "extern \"C\" void launch() { kernel<<<1, 1>>>(); }\n")
  file(WRITE ${folder}/main.c "void launch(void);\nint main(void) { launch(); return 0; }\n")
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${ARGN} -c kernel.cu -o kernel.o
                  WORKING_DIRECTORY ${folder} RESULT_VARIABLE status
                  OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    set(${failure} "It ended with ${status}:\n${output}" PARENT_SCOPE)
    return()
  endif()
  try_compile(TPCD_NVCC_LINKS ${folder} SOURCES ${folder}/main.c OUTPUT_VARIABLE output
              LINK_LIBRARIES ${folder}/kernel.o CUDA::cudart_static stdc++)
  if(NOT TPCD_NVCC_LINKS)
    set(${failure} "Its code does not link:\n${output}" PARENT_SCOPE)
    return()
  endif()
  set(TPCD_WORKING_NVCC "${tools}" CACHE INTERNAL "What has passed tpcd_check_nvcc")
endfunction()
