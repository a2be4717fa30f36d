#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile frame;

int main(void) {
    for (int step = 0; step < 600; step++) {
        frame = malloc(400000); // CAUSE
        memset(frame, 1, 400000);
        usleep(10000);
    }
    return 0;
}
