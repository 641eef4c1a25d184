cmake_minimum_required(VERSION 3.20...4.0)
project(my_plugin LANGUAGES CXX)

# cmake/ is a copy of the toolkit's CMake package, so that building needs no toolkit.
find_package(tensorflow_plugins REQUIRED PATHS "${PROJECT_SOURCE_DIR}/cmake" NO_DEFAULT_PATH)

add_library(my_plugin MODULE native/cube.cc)
target_link_libraries(my_plugin PRIVATE tensorflow_plugins::tensorflow)
target_compile_options(my_plugin PRIVATE -Wall)

# Installs the library, and a plugin.toml that says which TensorFlow it was built for.
tensorflow_plugins_install(TARGETS my_plugin DESTINATION my_plugin MANIFEST src/my_plugin/plugin.toml)
