// A video filter that forgets to free the frames that it drops. Its lookup table is never freed either, but that is
// harmless: it does not grow.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FRAMES = 800, FRAME_BYTES = 640 * 480 * 3, TABLE_BYTES = 64 << 20 };

static unsigned char *decode_frame(int number) {
    unsigned char *frame = malloc(FRAME_BYTES);
    if (!frame) exit(1);
    memset(frame, number, FRAME_BYTES);
    usleep(10000);
    return frame;
}

int main(void) {
    unsigned char *table = malloc(TABLE_BYTES);
    if (!table) return 1;
    for (size_t i = 0; i < TABLE_BYTES; i++) table[i] = (unsigned char)(i * 7);

    long brightness = 0;
    for (int number = 0; number < FRAMES; number++) {
        unsigned char *frame = decode_frame(number);
        if (frame[number] % 3 == 0) continue;
        brightness += table[frame[number] * number];
        free(frame);
    }
    printf("filtered %d frames, total brightness %ld\n", FRAMES, brightness);
    return 0;
}
