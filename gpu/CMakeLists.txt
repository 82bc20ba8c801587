set(TPCD_CUDA_NATIVE 90 CACHE STRING
    "Compute capabilities that get machine code; the driver compiles for any other from 75 on")
set(TPCD_CUDA_HOST_COMPILER "$ENV{CUDAHOSTCXX}" CACHE STRING
    "The C++ compiler that nvcc calls; by default gcc")

# The first five keep every rounding the same as the CPU's.
set(nvcc_options --fmad=false --prec-div=true --prec-sqrt=true --ftz=false
    -Xcompiler=-ffp-contract=off -Xcompiler=-fPIC -std=c++17 -O2 -lineinfo -I${PROJECT_SOURCE_DIR}
    -gencode=arch=compute_75,code=compute_75)
if(TPCD_CUDA_HOST_COMPILER)
  list(APPEND nvcc_options -ccbin=${TPCD_CUDA_HOST_COMPILER})
endif()

set(with_cuda OFF)
if(TPCD_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(TPCD_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  include(check_nvcc.cmake)
  tpcd_check_nvcc(failure ${nvcc_options})
  if(failure STREQUAL "")
    set(with_cuda ON)
  else()
    message(WARNING "nvcc ${CUDAToolkit_VERSION} cannot work with this compiler, so tpcd is built "
                    "for the CPU alone. Name a compiler that it takes in TPCD_CUDA_HOST_COMPILER, "
                    "or set TPCD_CUDA to OFF. ${failure}")
  endif()
endif()
if(NOT with_cuda)
  message(STATUS "CUDA back end: not built")
  add_library(tpcd_gpu STATIC absent.c)
  target_link_libraries(tpcd_gpu PUBLIC tpcd_core)
  return()
endif()
message(STATUS "CUDA back end: nvcc ${CUDAToolkit_VERSION}")

foreach(capability IN LISTS TPCD_CUDA_NATIVE)
  list(APPEND nvcc_options -gencode=arch=compute_${capability},code=sm_${capability})
endforeach()
if(TPCD_WERROR)
  list(APPEND nvcc_options --Werror=all-warnings)
endif()

# nvcc is called directly: enabling the language would make every program that links this a CUDA
# target, with a linker and flags of its own. A test reads the PTX that --keep leaves.
foreach(name kernels primitives)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${nvcc_options} -MD -MF ${name}.d --keep
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${name}.o
    DEPENDS ${name}.cu
    DEPFILE ${name}.d
    COMMENT "Building CUDA object ${name}.o"
    VERBATIM)
endforeach()

add_custom_target(kernel-resources
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${nvcc_options} --resource-usage
          -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o resources.o
  COMMENT "Registers, spills, stack and shared memory of each kernel"
  VERBATIM)

# Objects apart from the runtime, so that the tests can run them on a stand-in for it.
add_library(tpcd_gpu_host OBJECT backend.c laps.c profile.c staging.c)
target_include_directories(tpcd_gpu_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

add_library(tpcd_gpu STATIC $<TARGET_OBJECTS:tpcd_gpu_host> kernels.o primitives.o)
set_target_properties(tpcd_gpu PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(tpcd_gpu PUBLIC tpcd_core PRIVATE CUDA::cudart_static stdc++)
