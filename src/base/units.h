// Figures as people read them. Each result lives to the end of the expression: printf("%s", bytes_text(n).text).
#pragma once

#define KIB 1024.0
#define MIB (1024.0 * KIB)
#define GIB (1024.0 * MIB)

struct figure {
    char text[40];
};

struct figure bytes_text(double bytes);      // "559 KiB", "1.25 GiB"; "unknown" for NAN, as in the others
struct figure seconds_text(double seconds);  // "0.4 s", "21 min", "3.5 h", "12 days"
struct figure duration_text(double seconds); // for what may be short: "12 us", "3.4 ms", and from 1 s as above
struct figure count_text(double count);      // "1,000"
