#include "probe/host/memory.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"

enum { SMALL_FILE = 1 << 16, LONGEST_SMAPS = 16 << 20 };

double memory_field(const char *text, const char *key) {
    double sum = NAN;
    size_t length = strlen(key);
    for (const char *at = text; length && (at = strstr(at, key)); at += length) {
        if ((at != text && at[-1] != '\n') || (at[length] != ':' && at[length] != ' ')) continue;
        const char *digits = at + length + 1 + strspn(at + length + 1, " \t");
        if (*digits < '0' || *digits > '9') continue;
        char *end;
        double number = (double)strtoull(digits, &end, 10);
        sum = fmax(sum, 0) + (strncmp(end, " kB", 3) == 0 ? number * KIB : number);
    }
    return sum;
}

bool parse_process_memory(const char *status, struct process_memory *memory) {
    memory->anonymous = memory_field(status, "RssAnon");
    if (isnan(memory->anonymous)) memory->anonymous = memory_field(status, "VmRSS"); // before Linux 4.5
    memory->shared = fmax(memory_field(status, "RssShmem"), 0);
    memory->swapped = fmax(memory_field(status, "VmSwap"), 0);
    memory->writable = fmax(memory_field(status, "VmData"), 0);
    return !isnan(memory->anonymous);
}

bool parse_page_shares(const char *smaps, struct page_shares *shares) {
    shares->private_dirty = memory_field(smaps, "Private_Dirty");
    shares->anonymous = memory_field(smaps, "Anonymous");
    shares->anonymous_share = memory_field(smaps, "Pss_Anon");
    shares->shared_share = memory_field(smaps, "Pss_Shmem");
    if (isnan(shares->anonymous_share)) shares->anonymous_share = fmin(memory_field(smaps, "Pss"), shares->anonymous);
    return !isnan(shares->private_dirty) && shares->anonymous > 0;
}

double parse_reservations(const char *smaps) {
    static const char RESIDENT[] = "\nAnonymous:", FLAGS[] = "\nVmFlags:", NO_RESERVE[] = " nr";
    double bytes = 0;
    for (const char *at = smaps, *flags; (at = strstr(at, RESIDENT)) && (flags = strstr(at, FLAGS)); at = flags)
        if (memmem(flags, 1 + strcspn(flags + 1, "\n"), NO_RESERVE, strlen(NO_RESERVE)))
            bytes += (double)strtoull(at + strlen(RESIDENT), NULL, 10) * KIB;
    return bytes;
}

bool parse_machine_memory(const char *meminfo, struct usage *usage) {
    double available = memory_field(meminfo, "MemAvailable");
    if (isnan(available)) available = memory_field(meminfo, "MemFree") + memory_field(meminfo, "Inactive(file)");
    usage->total = memory_field(meminfo, "MemTotal");
    usage->used = usage->total - available;
    return usage->used >= 0;
}

bool read_process_memory(struct buffer *text, int pid, struct process_memory *memory) {
    return file_read(text, SMALL_FILE, "/proc/%d/status", pid) && parse_process_memory(buffer_text(text), memory);
}

bool read_page_shares(struct buffer *text, int pid, struct page_shares *shares) {
    bool got = file_read(text, SMALL_FILE, "/proc/%d/smaps_rollup", pid);
    if (!got && errno == ENOENT) // before Linux 4.14
        got = file_read(text, LONGEST_SMAPS, "/proc/%d/smaps", pid) && text->length < LONGEST_SMAPS;
    return got && parse_page_shares(buffer_text(text), shares);
}

double read_reservations(int pid) {
    struct buffer text = {0};
    double bytes =
        file_read(&text, LONGEST_SMAPS, "/proc/%d/smaps", pid) ? parse_reservations(buffer_text(&text)) : NAN;
    buffer_free(&text);
    return bytes;
}

bool read_machine_memory(struct buffer *text, struct usage *usage) {
    return file_read(text, SMALL_FILE, "/proc/meminfo") && parse_machine_memory(buffer_text(text), usage);
}

bool read_shm_usage(int pid, struct usage *usage) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root/dev/shm", pid);
    struct statvfs status;
    if (statvfs(path, &status) || !status.f_blocks) return false;
    usage->total = (double)status.f_blocks * (double)status.f_frsize;
    usage->used = usage->total - (double)status.f_bfree * (double)status.f_frsize;
    return true;
}

double read_own_resident(struct buffer *text, int pid) {
    if (!file_read(text, SMALL_FILE, "/proc/%d/statm", pid)) return NAN;
    char *rest = strchr(buffer_text(text), ' ');
    if (!rest) return NAN;
    double resident = (double)strtoull(rest, &rest, 10), shared = (double)strtoull(rest, NULL, 10);
    return (resident - shared) * (double)sysconf(_SC_PAGESIZE);
}

double read_machine_oom_kills(struct buffer *text) {
    return file_read(text, SMALL_FILE, "/proc/vmstat") ? memory_field(buffer_text(text), "oom_kill") : NAN;
}

double read_descriptor_count(int pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > 0) return (double)status.st_size; // since Linux 6.2
    DIR *folder = opendir(path);
    if (!folder) return NAN;
    double count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

double read_descriptor_limit(int pid) {
    struct rlimit limit;
    return prlimit(pid, RLIMIT_NOFILE, NULL, &limit) || limit.rlim_cur == RLIM_INFINITY ? NAN : (double)limit.rlim_cur;
}
