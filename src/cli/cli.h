// The commands. Each takes its own name as argv[0], answers --help, and returns the exit status.
#pragma once
#include <stdbool.h>

#include "base/error.h"

enum { EXIT_BAD_CALL = 2, EXIT_STALLED = 124, EXIT_OWN_FAILURE = 125 };

int command_run(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_top(int argc, char **argv);
int command_report(int argc, char **argv);
int command_stacks(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_export(int argc, char **argv);
int command_env(int argc, char **argv);
int command_explain(int argc, char **argv);

// For getopt_long called with opterr = 0 and options that start with ":" or "+:": complains of the option at fault.
void complain_of_option(int result, char **argv);
// Each complains, naming the option, when it returns false.
bool parse_seconds(const char *option, const char *text, double *seconds); // finite and not negative
bool parse_integer(const char *option, const char *text, long least, long most, long *value);
