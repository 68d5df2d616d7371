foreach(way installed subdirectory c rust)
  add_test(NAME Package.${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${way} ${PROJECT_BINARY_DIR} ${GRIFFIN_CUDA})
endforeach()
set_tests_properties(Package.rust PROPERTIES SKIP_RETURN_CODE 77)

if(GRIFFIN_PYTHON)
  foreach(way sdist git)
    add_test(NAME Package.python_${way}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-python.sh ${way} ${PROJECT_BINARY_DIR}
              ${GRIFFIN_CUDA} ${Python_EXECUTABLE})
  endforeach()
endif()
