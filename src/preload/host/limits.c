#include "preload/host/limits.h"

#include <sys/resource.h>

#include "preload/host/next.h"

static _Atomic uint64_t space = RLIM_INFINITY, data = RLIM_INFINITY;

int64_t address_space_limit(void) {
    uint64_t limit = space < data ? space : data;
    return limit > INT64_MAX ? 0 : (int64_t)limit;
}

static int noted(int result, __rlimit_resource_t resource, const rlim_t *limit) {
    if (result == 0 && limit && resource == RLIMIT_AS) space = *limit;
    if (result == 0 && limit && resource == RLIMIT_DATA) data = *limit;
    return result;
}

DECLARE_NEXT(setrlimit);
EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit) {
    return noted(NEXT(setrlimit)(resource, limit), resource, (const rlim_t *)limit);
}

DECLARE_NEXT(setrlimit64);
EXPORT int setrlimit64(__rlimit_resource_t resource, const struct rlimit64 *limit) {
    return noted(NEXT(setrlimit64)(resource, limit), resource, (const rlim_t *)limit);
}

__attribute__((constructor)) static void read_limits(void) {
    struct rlimit limit;
    noted(getrlimit(RLIMIT_AS, &limit), RLIMIT_AS, &limit.rlim_cur);
    noted(getrlimit(RLIMIT_DATA, &limit), RLIMIT_DATA, &limit.rlim_cur);
}
