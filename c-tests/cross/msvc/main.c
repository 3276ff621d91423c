/* A program's entry point. It is apart from start.c, since a DLL has no main. */
#include <corecrt_startup.h>
#include <stdlib.h>

int main(int, char **);
void run_constructors(void);

void mainCRTStartup(void) {
    _configure_narrow_argv(_crt_argv_unexpanded_arguments);
    run_constructors();
    exit(main(__argc, __argv));
}
