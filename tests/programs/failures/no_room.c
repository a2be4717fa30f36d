// Exits with a bare status after a call that fails, as programs do that hide the reason.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char block[1 << 16];
    if (strcmp(argv[argc - 1], "memory") == 0) {
        char small[8];
        FILE *stream = fmemopen(small, sizeof small, "w");
        setvbuf(stream, NULL, _IONBF, 0);
        return fwrite(block, 1, sizeof block, stream) < sizeof block;
    }
    if (strcmp(argv[argc - 1], "exit") == 0) {
        usleep(600000); // a brief program's status is only an answer
        exit(4);        // EXIT
    }
    int file = open(argv[argc - 1], O_WRONLY);
    while (write(file, block, sizeof block) > 0) continue; // CAUSE
    return 1;
}
