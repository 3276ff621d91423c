# MSVC's ABI without Visual Studio: clang-cl and lld-link, over the libraries that scripts/checks/msvc puts into
# the folder LIB. The headers are Wine's, and libc++'s in place of Microsoft's standard library.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

set(llvm /usr/lib/llvm-19)
set(CMAKE_C_COMPILER ${llvm}/bin/clang-cl)
set(CMAKE_CXX_COMPILER ${llvm}/bin/clang-cl)
set(CMAKE_LINKER ${llvm}/bin/lld-link)
set(CMAKE_AR ${llvm}/bin/llvm-lib)
set(CMAKE_RC_COMPILER ${llvm}/bin/llvm-rc)
set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreadedDLL)
set(CMAKE_TRY_COMPILE_CONFIGURATION Release)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

# The shim has no stack cookies, and no guards for static variables. Wine defines one of clang's own functions.
set(wine /usr/include/wine/wine)
set(CMAKE_C_FLAGS_INIT "/GS- -D_UCRT -D_ACRTIMP= -D_InterlockedCompareExchange128=wine_exchange")
string(APPEND CMAKE_C_FLAGS_INIT " -imsvc${wine}/msvcrt -imsvc${wine}/windows")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} /Zc:threadSafeInit-")
string(APPEND CMAKE_CXX_FLAGS_INIT " /external:I${CMAKE_CURRENT_LIST_DIR}/include /external:I${llvm}/include/c++/v1")
foreach(kind EXE MODULE SHARED)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT /manifest:no)
endforeach()
