# Sets TPCD_PYTHON to the first Python on the PATH that can run the tests. That need not be the first
# of all: a distribution's packages are installed for its own Python alone.
set(TPCD_PYTHON "" CACHE FILEPATH "Python 3.11 or later, with pytest, numpy, msgpack and pyzmq")
if(TPCD_PYTHON)
  return()
endif()

set(probe "import sys, msgpack, numpy, pytest, zmq; sys.exit(sys.version_info < (3, 11))")
string(REPLACE ":" ";" folders "$ENV{PATH}")
foreach(folder IN LISTS folders)
  file(GLOB pythons ${folder}/python3 ${folder}/python3.[1-9][0-9])
  foreach(python IN LISTS pythons)
    execute_process(COMMAND ${python} -c "${probe}" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set_property(CACHE TPCD_PYTHON PROPERTY VALUE ${python})
      return()
    endif()
  endforeach()
endforeach()

message(WARNING "No Python 3.11 or later on the PATH has pytest, numpy, msgpack and pyzmq, so only "
                "the C tests can pass. Install them, or set TPCD_PYTHON.")
set(TPCD_PYTHON python3) # not cached, so that the next run looks again
