# cmake -S export/examples -B build/examples -DCMAKE_PREFIX_PATH=FOLDER_OF_ONNX_RUNTIME && cmake --build build/examples
cmake_minimum_required(VERSION 3.18)
project(lssdet_example CXX)

# Not every build of ONNX Runtime has a CMake package, and they keep their headers in different places.
find_path(ORT_HEADERS onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ORT_LIBRARY onnxruntime REQUIRED)

add_executable(detect detect.cpp)
target_compile_features(detect PRIVATE cxx_std_17)
target_include_directories(detect SYSTEM PRIVATE ${ORT_HEADERS})
# conda-forge's build needs the C++ library that lies beside it.
get_filename_component(ORT_FOLDER ${ORT_LIBRARY} DIRECTORY)
target_link_directories(detect PRIVATE ${ORT_FOLDER})
target_link_libraries(detect PRIVATE ${ORT_LIBRARY})
