griffin_add_tests(gcu SOURCES model_test.cpp results_test.cpp LINK gcu_on_model)

if(TARGET gcu_on_card)
  get_target_property(topscc gcu_on_card GRIFFIN_TOPSCC_COMMAND)
  get_target_property(gtest_includes GTest::gtest INTERFACE_INCLUDE_DIRECTORIES)
  list(REMOVE_ITEM gtest_includes ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM gtest_includes PREPEND -I)
  set(program ${PROJECT_BINARY_DIR}/gcu_card_tests)
  add_custom_command(OUTPUT ${program}
    COMMAND ${topscc} ${gtest_includes} -fPIC -c ${CMAKE_CURRENT_SOURCE_DIR}/results_test.cpp
            -o results_test.o
    COMMAND ${GRIFFIN_TOPSCC} -arch gcu210 results_test.o $<TARGET_FILE:gcu_on_card>
            $<TARGET_FILE:GTest::gtest_main> $<TARGET_FILE:GTest::gtest> -ltops -pthread
            -o ${program}
    DEPENDS results_test.cpp device_array.h gcu_on_card VERBATIM)
  add_custom_target(gcu_card_program ALL DEPENDS ${program})
  add_test(NAME GcuCard COMMAND ${program})
  set_tests_properties(GcuCard PROPERTIES SKIP_REGULAR_EXPRESSION "There is no GCU")
endif()
