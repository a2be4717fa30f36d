#include <vector>

int main(int argc, char **) {
    std::vector<int> values;
    return values.at(argc); // CAUSE
}
