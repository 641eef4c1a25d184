# Builds ops and plugins against the TensorFlow that a Python has installed, without importing it.
#
#   find_package(tensorflow_plugins REQUIRED)
#   target_link_libraries(my_ops PRIVATE tensorflow_plugins::tensorflow)
#
# The target carries TensorFlow's headers, libraries, C++ standard and ABI definitions. The Python is
# Python_EXECUTABLE, else Python3_EXECUTABLE, else PYTHON_EXECUTABLE, else the first on PATH.
#
# A library that links it exports only what TensorFlow calls (see exports.map). For one that other
# code calls too, or that has a version script of its own, set the target property
# TENSORFLOW_PLUGINS_EXPORT_ALL.
#
# This folder needs nothing else of the toolkit, so a project can keep a copy of it.

cmake_policy(VERSION 3.20...4.0)

# Defines the target, or sets `problem` in the caller's scope.
function(_tensorflow_plugins_add_target problem)
  if(WIN32)
    set(${problem} "Building against TensorFlow is supported on Linux and macOS only." PARENT_SCOPE)
    return()
  endif()
  find_program(_tensorflow_plugins_python NAMES python3 python NAMES_PER_DIR NO_CMAKE_PATH)
  set(pythons ${Python_EXECUTABLE} ${Python3_EXECUTABLE} ${PYTHON_EXECUTABLE})
  list(APPEND pythons "${_tensorflow_plugins_python}")
  unset(_tensorflow_plugins_python CACHE)
  list(GET pythons 0 python)

  execute_process(
    COMMAND "${python}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/locate_tensorflow.py"
    RESULT_VARIABLE status OUTPUT_VARIABLE facts ERROR_VARIABLE error)
  if(NOT status EQUAL 0)
    if(NOT error)
      set(error "${python} does not run (${status}).")
    endif()
    set(${problem} "${error} Python_EXECUTABLE chooses the Python." PARENT_SCOPE)
    return()
  endif()
  string(JSON folder GET "${facts}" folder)
  string(JSON built_with GET "${facts}" built_with)
  string(JSON range GET "${facts}" range)

  set(libraries "")
  foreach(name tensorflow_framework tensorflow_cc)
    if(APPLE)
      list(APPEND libraries "${folder}/lib${name}.2.dylib")
    else()
      list(APPEND libraries "${folder}/lib${name}.so.2")
    endif()
  endforeach()
  foreach(path IN LISTS libraries ITEMS "${folder}/include")
    if(NOT EXISTS "${path}")
      set(${problem} "${path} is missing. Install TensorFlow 2.15 or later from a wheel." PARENT_SCOPE)
      return()
    endif()
  endforeach()

  # These change the layout of the C++ types that cross into TensorFlow, so debug builds need them too.
  file(STRINGS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/definitions.txt" definitions)

  if(APPLE)
    set(exports "LINKER:-exported_symbols_list$<COMMA>${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.macos")
  else()
    set(exports "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map")
  endif()
  # These two are evaluated for each target that links ours.
  set(is_library "$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>")
  set(hides "$<NOT:$<BOOL:$<TARGET_PROPERTY:TENSORFLOW_PLUGINS_EXPORT_ALL>>>")

  # The headers of an imported target are system headers, whose warnings are not shown.
  add_library(tensorflow_plugins::tensorflow INTERFACE IMPORTED)
  set_target_properties(tensorflow_plugins::tensorflow PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${folder}/include"
    INTERFACE_COMPILE_DEFINITIONS "${definitions}"
    INTERFACE_COMPILE_FEATURES cxx_std_17
    INTERFACE_POSITION_INDEPENDENT_CODE ON
    INTERFACE_LINK_LIBRARIES "${libraries}"
    INTERFACE_LINK_OPTIONS "$<$<AND:${is_library},${hides}>:${exports}>"
    TENSORFLOW_BUILT_WITH "${built_with}"
    TENSORFLOW_RANGE "${range}")
  if(NOT tensorflow_plugins_FIND_QUIETLY)
    message(STATUS "Found TensorFlow: ${folder} ${built_with}")
  endif()
endfunction()

# tensorflow_plugins_install(TARGETS <target>... DESTINATION <package folder> [MANIFEST <file>])
#
# Installs the libraries into a folder of the package that is named after this TensorFlow. Also
# installs the package's plugin.toml: the text of MANIFEST, and a [[builds]] table that lists them.
function(tensorflow_plugins_install)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "DESTINATION;MANIFEST" "TARGETS")
  if(NOT arg_TARGETS OR NOT arg_DESTINATION OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: tensorflow_plugins_install(TARGETS <target>... "
                        "DESTINATION <package folder> [MANIFEST <file>])")
  endif()
  get_target_property(built_with tensorflow_plugins::tensorflow TENSORFLOW_BUILT_WITH)
  get_target_property(range tensorflow_plugins::tensorflow TENSORFLOW_RANGE)
  if(NOT built_with)
    message(FATAL_ERROR "No installed distribution lists this TensorFlow's files, so the build "
                        "cannot record its version. Install TensorFlow from a wheel.")
  endif()
  string(REPLACE "==" "-" folder "${built_with}")

  set(text "")
  if(arg_MANIFEST)
    get_filename_component(source "${arg_MANIFEST}" ABSOLUTE)
    file(READ "${source}" text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    # Otherwise file(GENERATE) would expand it.
    string(REPLACE "$<" "$<1:$><" text "${text}")
  endif()
  list(TRANSFORM arg_TARGETS REPLACE ".+" "\"${folder}/$<TARGET_FILE_NAME:\\0>\"" OUTPUT_VARIABLE paths)
  list(JOIN paths ", " paths)
  string(APPEND text "\n[[builds]]\ntensorflow = \"${range}\"\nlibraries = [${paths}]\n")
  string(APPEND text "built-with = \"${built_with}\"\n")

  string(MAKE_C_IDENTIFIER "${arg_DESTINATION}" package)
  set(manifest "${CMAKE_CURRENT_BINARY_DIR}/tensorflow_plugins/${package}-$<CONFIG>/plugin.toml")
  file(GENERATE OUTPUT "${manifest}" CONTENT "${text}")
  install(FILES "${manifest}" DESTINATION "${arg_DESTINATION}")
  install(TARGETS ${arg_TARGETS} LIBRARY DESTINATION "${arg_DESTINATION}/${folder}")
endfunction()

if(NOT TARGET tensorflow_plugins::tensorflow)
  _tensorflow_plugins_add_target(tensorflow_plugins_NOT_FOUND_MESSAGE)
  if(NOT TARGET tensorflow_plugins::tensorflow)
    set(tensorflow_plugins_FOUND FALSE)
  endif()
endif()
