// A plugin with its own operator new, which it must get when the program that loads it has none.
#include <cstdlib>

static int calls;

void *operator new(std::size_t size) {
    calls++;
    return std::malloc(size);
}

extern "C" int count_own_calls() {
    int *volatile number = new int;
    std::free(number);
    return calls;
}
