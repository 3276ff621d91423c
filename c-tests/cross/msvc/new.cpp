// Apart from libcxx.cpp, so that a test can replace them.
#include <stdlib.h>

void* operator new(size_t size) { return malloc(size); }
void operator delete(void* block) noexcept { free(block); }
void operator delete(void* block, size_t) noexcept { free(block); }
