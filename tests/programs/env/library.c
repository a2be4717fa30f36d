// Built under the names of whatever libraries a test needs.
int library_version(void) {
    return 1;
}
