# Makes the virtual environment FOLDER with PYTHON, unless it has these requirements already.
set(requirements ${CMAKE_CURRENT_LIST_DIR}/requirements.txt)
execute_process(COMMAND ${CMAKE_COMMAND} -E compare_files ${requirements} ${FOLDER}/requirements.txt
                RESULT_VARIABLE differs)
if(differs)
  execute_process(COMMAND ${PYTHON} -m venv --clear ${FOLDER} COMMAND_ERROR_IS_FATAL ANY)
  # Only what the tests import gets compiled, and that is a small part.
  execute_process(COMMAND ${FOLDER}/bin/pip install --quiet --no-compile -r ${requirements}
                  COMMAND_ERROR_IS_FATAL ANY)
  file(COPY ${requirements} DESTINATION ${FOLDER})
endif()
