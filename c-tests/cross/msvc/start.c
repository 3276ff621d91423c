/* What Microsoft's msvcrt.lib adds to every program and DLL: entry points, thread-local storage and initialisers. */
#include <corecrt_startup.h>
#include <stdlib.h>
#include <windows.h>

#pragma comment(lib, "ucrtbase")
#pragma comment(lib, "vcruntime140")
#pragma comment(lib, "ntdll") /* for __chkstk */

/* The linker sorts sections by name, so each pair encloses all that objects put between them. */
#define SECTION(name) __attribute__((section(name), used))
SECTION(".CRT$XCA") static const _PVFV first_constructor = NULL;
SECTION(".CRT$XCZ") static const _PVFV last_constructor = NULL;
SECTION(".CRT$XLA") static const PIMAGE_TLS_CALLBACK first_callback = NULL;
SECTION(".CRT$XLZ") static const PIMAGE_TLS_CALLBACK last_callback = NULL;
SECTION(".tls") static char tls_start;
SECTION(".tls$ZZZ") static char tls_end;

ULONG _tls_index;
const struct {
    const void *start, *end, *index, *callbacks;
    ULONG zero_fill, flags;
} _tls_used = {&tls_start, &tls_end, &_tls_index, &first_callback + 1, 0, 0};

int _fltused;
/* Exceptions point at the vtable of type_info, and never call through it. */
const void *const type_info_vtable __asm__("??_7type_info@@6B@") = NULL;

void _initterm(const _PVFV *, const _PVFV *);

void run_constructors(void) {
    _initterm(&first_constructor, &last_constructor);
}

int atexit(void (*function)(void)) {
    return _crt_atexit(function);
}

BOOL WINAPI _DllMainCRTStartup(HINSTANCE module, DWORD reason, void *reserved) {
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_ATTACH) run_constructors();
    return TRUE;
}
