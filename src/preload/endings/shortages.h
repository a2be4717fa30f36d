// Calls that fail because a disk, a quota or the table of descriptors is full. Libraries often hide which it was.
#pragma once

// After any failed call, with its descriptor, or with -1 and the path if it has one. It goes by errno, and keeps it.
void notice_shortage(const char *call, int descriptor, const char *path);
