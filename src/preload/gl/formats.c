// What an image of an internal format takes. Drivers store three channels as four.
#include "preload/gl/gl.h"

enum { MAX_SIDE = 1 << 16, USUAL_BITS = 32 };

static const struct {
    uint16_t first, last, bits;
} formats[] = {
    {0x1903, 0x1906, 8},   // RED to ALPHA
    {0x1909, 0x1909, 8},   // LUMINANCE
    {0x190A, 0x190A, 16},  // LUMINANCE_ALPHA
    {0x803C, 0x803C, 8},   // ALPHA8
    {0x8040, 0x8040, 8},   // LUMINANCE8
    {0x8054, 0x8054, 64},  // RGB16
    {0x8056, 0x8057, 16},  // RGBA4, RGB5_A1
    {0x805B, 0x805B, 64},  // RGBA16
    {0x81A5, 0x81A5, 16},  // DEPTH_COMPONENT16
    {0x8227, 0x8227, 16},  // RG
    {0x8229, 0x8229, 8},   // R8
    {0x822A, 0x822B, 16},  // R16, RG8
    {0x822D, 0x822D, 16},  // R16F
    {0x8230, 0x8230, 64},  // RG32F
    {0x8231, 0x8232, 8},   // R8I, R8UI
    {0x8233, 0x8234, 16},  // R16I, R16UI
    {0x8237, 0x8238, 16},  // RG8I, RG8UI
    {0x823B, 0x823C, 64},  // RG32I, RG32UI
    {0x83F0, 0x83F1, 4},   // DXT1
    {0x83F2, 0x83F3, 8},   // DXT3, DXT5
    {0x8814, 0x8815, 128}, // RGBA32F, RGB32F
    {0x881A, 0x881B, 64},  // RGBA16F, RGB16F
    {0x8CAD, 0x8CAD, 64},  // DEPTH32F_STENCIL8
    {0x8D48, 0x8D48, 8},   // STENCIL_INDEX8
    {0x8D62, 0x8D62, 16},  // RGB565
    {0x8D70, 0x8D71, 128}, // RGBA32UI, RGB32UI
    {0x8D76, 0x8D77, 64},  // RGBA16UI, RGB16UI
    {0x8D82, 0x8D83, 128}, // RGBA32I, RGB32I
    {0x8D88, 0x8D89, 64},  // RGBA16I, RGB16I
    {0x8DBB, 0x8DBC, 4},   // RGTC1
    {0x8DBD, 0x8DBE, 8},   // RGTC2
    {0x8E8C, 0x8E8F, 8},   // BPTC
};

static int bits_per_pixel(unsigned format) {
    for (size_t i = 0; i < sizeof formats / sizeof formats[0]; i++)
        if (format >= formats[i].first && format <= formats[i].last) return formats[i].bits;
    return USUAL_BITS;
}

static bool is_side(int length) {
    return length > 0 && length <= MAX_SIDE;
}

int64_t gl_image_bytes(unsigned format, int width, int height, int depth) {
    if (!is_side(width) || !is_side(height) || !is_side(depth)) return 0;
    return (int64_t)width * height * depth * bits_per_pixel(format) / 8;
}
