"""One buffer grows by realloc, so no block of it lives long."""

from steps import steps


def main():
    log = ""
    for _ in steps():
        for _ in range(40):
            log += "x" * 10_000  # CAUSE


main()
