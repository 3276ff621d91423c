// The parts of libc++ that are not in its headers, as far as the tests use them.
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <typeinfo>

template class std::basic_string<char>;

namespace std {
exception::~exception() noexcept = default;
const char* exception::what() const noexcept { return "exception"; }
bad_alloc::bad_alloc() noexcept = default;
bad_alloc::~bad_alloc() noexcept = default;
const char* bad_alloc::what() const noexcept { return "bad_alloc"; }
bad_array_new_length::bad_array_new_length() noexcept = default;
bad_array_new_length::~bad_array_new_length() noexcept = default;
const char* bad_array_new_length::what() const noexcept { return "bad_array_new_length"; }

logic_error::logic_error(const char* text) : __imp_(text) {}
logic_error::logic_error(const logic_error&) noexcept = default;
logic_error::~logic_error() noexcept = default;
const char* logic_error::what() const noexcept { return __imp_.c_str(); }
length_error::~length_error() noexcept = default;
out_of_range::~out_of_range() noexcept = default;
runtime_error::runtime_error(const char* text) : __imp_(text) {}
runtime_error::runtime_error(const runtime_error&) noexcept = default;
runtime_error::~runtime_error() noexcept = default;
const char* runtime_error::what() const noexcept { return __imp_.c_str(); }

int type_info::__compare(const type_info& other) const noexcept {
    return strcmp(__data.__decorated_name, other.__data.__decorated_name);
}

inline namespace __1 {
void __libcpp_verbose_abort(const char*, ...) { abort(); }

__libcpp_refstring::__libcpp_refstring(const char* text) : __imp_(_strdup(text)) {}
__libcpp_refstring::__libcpp_refstring(const __libcpp_refstring& other) noexcept : __libcpp_refstring(other.__imp_) {}
__libcpp_refstring::~__libcpp_refstring() { free(const_cast<char*>(__imp_)); }
bad_function_call::~bad_function_call() noexcept = default;

template string operator+ <char, char_traits<char>, allocator<char>>(const char*, const string&);
string to_string(unsigned number) {
    char text[16];
    return _ultoa(number, text, 10);
}

void mutex::lock() { AcquireSRWLockExclusive(reinterpret_cast<SRWLOCK*>(native_handle())); }
void mutex::unlock() noexcept { ReleaseSRWLockExclusive(reinterpret_cast<SRWLOCK*>(native_handle())); }

__shared_count::~__shared_count() = default;
__shared_weak_count::~__shared_weak_count() = default;
const void* __shared_weak_count::__get_deleter(const type_info&) const noexcept { return nullptr; }
void __shared_weak_count::__release_weak() noexcept {
    if (__libcpp_atomic_refcount_decrement(__shared_weak_owners_) == -1) __on_zero_shared_weak();
}
}  // namespace __1
}  // namespace std
