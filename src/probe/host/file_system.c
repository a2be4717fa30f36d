#include "probe/host/file_system.h"

#include <mntent.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "base/strings.h"

bool file_system_of(const char *path, struct file_system *found) {
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts) return false;
    found->mount_point[0] = '\0';
    for (const struct mntent *mount; (mount = getmntent(mounts));) {
        size_t length = strlen(mount->mnt_dir);
        bool holds_it = text_starts(path, mount->mnt_dir) && (length == 1 || !path[length] || path[length] == '/');
        if (holds_it && length >= strlen(found->mount_point))
            snprintf(found->mount_point, sizeof found->mount_point, "%s", mount->mnt_dir);
    }
    endmntent(mounts);
    struct statvfs figures;
    if (statvfs(found->mount_point, &figures) != 0) return false;
    found->free_bytes = (double)figures.f_bavail * (double)figures.f_frsize;
    found->total_bytes = (double)figures.f_blocks * (double)figures.f_frsize;
    found->lacks_inodes = figures.f_files && !figures.f_favail;
    return true;
}
