// Reaches the driver through a lambda, an inlined method and the C++ library, and is refused.
#include <functional>

#include "fake_cuda.h"

namespace sim {
struct Device {
    __attribute__((always_inline)) int start() const {
        return cuInit(0) + 1; // INNER
    }
};

__attribute__((noinline)) int call(const std::function<int()> &function) {
    return function() + 1;
}
} // namespace sim

int main() {
    return sim::call([] { return sim::Device().start(); }) != 2; // OUTER
}
