// As a program it aborts after a message. As a library it throws on a thread of its own.
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <thread>

extern "C" void throw_in_thread() {
    std::thread([] { throw std::runtime_error("ring is broken, token=HUSH"); }).join();
}

int main() {
    std::cerr << "loading" << std::endl;                    // NOLINT(performance-avoid-endl)
    std::cerr << "shard " << 3 << " is empty" << std::endl; // NOLINT(performance-avoid-endl)
    std::abort();
}
