# A Python that is not itself built with ASan cannot load a library that is.
if(TPCD_SANITIZE)
  return()
endif()

set(environment ${PROJECT_BINARY_DIR}/python-env)
add_test(NAME python_environment
         COMMAND ${CMAKE_COMMAND} -DPYTHON=${TPCD_PYTHON} -DFOLDER=${environment}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/environment.cmake)
# A high COST starts these long tests first, so that none runs alone at the end.
set_tests_properties(python_environment PROPERTIES FIXTURES_SETUP python_environment COST 100)

function(tpcd_python_test name)
  add_test(NAME python_${name} COMMAND ${environment}/bin/python -m pytest -q ${ARGN}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python_${name} PROPERTIES FIXTURES_REQUIRED python_environment TIMEOUT 900
                                                 COST 100
                                                 ENVIRONMENT TPCD_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

tpcd_python_test(package . --ignore test_examples.py --ignore test_install.py)
tpcd_python_test(examples test_examples.py)
tpcd_python_test(install test_install.py)
