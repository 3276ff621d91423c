# Fills its build folder with the libraries that a program for MSVC links, under Microsoft's names.
cmake_minimum_required(VERSION 3.21...3.31)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(runtime C CXX)

set(wine /usr/lib/x86_64-linux-gnu/wine/x86_64-windows)
foreach(name advapi32 comdlg32 dbghelp gdi32 kernel32 ntdll ole32 oleaut32 shell32 user32 userenv uuid winspool ws2_32
        ucrtbase vcruntime140)
    file(CREATE_LINK ${wine}/lib${name}.a "${PROJECT_BINARY_DIR}/${name}.lib" SYMBOLIC)
endforeach()
file(WRITE "${PROJECT_BINARY_DIR}/oldnames.lib" "!<arch>\n")

add_library(msvcrt STATIC start.c main.c libcxx.cpp new.cpp)
target_compile_features(msvcrt PRIVATE cxx_std_17)
target_compile_options(msvcrt PRIVATE /W4 /WX)
