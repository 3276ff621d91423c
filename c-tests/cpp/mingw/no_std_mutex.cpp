// The headers work where libstdc++ has no std::mutex, as with MinGW's win32 threads before GCC 13.

#include <bits/c++config.h>
#undef _GLIBCXX_HAS_GTHREADS

#include <relaykit.hpp>

// After ours, whose declarations it must agree with.
#include <windows.h>

int main() {
    int calls = 0;
    relaykit::detail::Callback<int> callback;
    callback.replace([&](int amount) { calls += amount; }, [] { return RELAYKIT_OK; });
    callback(1);
    callback(2);
    return calls == 3 ? 0 : 1;
}
