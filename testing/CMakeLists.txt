# The float64 results that both the benchmarks and the tests compare with.
add_library(griffin_reference STATIC)
griffin_configure(griffin_reference SOURCES attention.cpp layer.cpp reference.cpp row.cpp)
target_include_directories(griffin_reference PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_reference PUBLIC griffin::core)

# The curve's whole jobs: calls of them, and their results by libsecp256k1.
add_library(griffin_ec_reference STATIC)
griffin_configure(griffin_ec_reference SOURCES ec/cases.cpp ec/secp.cpp ec/sha512.cpp)
target_include_directories(griffin_ec_reference PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(griffin_ec_reference PUBLIC griffin::ec PkgConfig::secp256k1)
