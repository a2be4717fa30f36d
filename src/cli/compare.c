#include "cli/cli.h"

int command_compare(int argc, char **argv) {
    (void)argc, (void)argv; // PLACEHOLDER
    return EXIT_BAD_CALL;
}
