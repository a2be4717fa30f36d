// The part of the PJRT C API (xla/pjrt/c/pjrt_c_api.h) that the hooks use. The table and every argument struct only
// grow at the end within a major version, so each is declared up to the last field needed.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PJRT_MAJOR = 0,
    PJRT_OLDEST_MINOR = 57, // the last version that rearranged the table
    PJRT_MAX_FUNCTIONS = 1024,
    PJRT_RESOURCE_EXHAUSTED = 8,
};

// X(constant, name in the header, place in the table)
#define PJRT_FUNCTIONS(X)                                                              \
    X(PJRT_ERROR_DESTROY, PJRT_Error_Destroy, 0)                                       \
    X(PJRT_ERROR_MESSAGE, PJRT_Error_Message, 1)                                       \
    X(PJRT_ERROR_CODE, PJRT_Error_GetCode, 2)                                          \
    X(PJRT_EVENT_IS_READY, PJRT_Event_IsReady, 6)                                      \
    X(PJRT_EVENT_ERROR, PJRT_Event_Error, 7)                                           \
    X(PJRT_EVENT_AWAIT, PJRT_Event_Await, 8)                                           \
    X(PJRT_EVENT_ON_READY, PJRT_Event_OnReady, 9)                                      \
    X(PJRT_CLIENT_CREATE, PJRT_Client_Create, 10)                                      \
    X(PJRT_CLIENT_DESTROY, PJRT_Client_Destroy, 11)                                    \
    X(PJRT_CLIENT_PLATFORM, PJRT_Client_PlatformName, 12)                              \
    X(PJRT_CLIENT_DEVICES, PJRT_Client_AddressableDevices, 16)                         \
    X(PJRT_CLIENT_COMPILE, PJRT_Client_Compile, 20)                                    \
    X(PJRT_BUFFER_FROM_HOST, PJRT_Client_BufferFromHostBuffer, 22)                     \
    X(PJRT_DEVICE_ORDINAL, PJRT_Device_LocalHardwareId, 31)                            \
    X(PJRT_DEVICE_STATISTICS, PJRT_Device_MemoryStats, 34)                             \
    X(PJRT_MEMORY_KIND, PJRT_Memory_Kind, 36)                                          \
    X(PJRT_EXECUTABLE_DESTROY, PJRT_Executable_Destroy, 40)                            \
    X(PJRT_EXECUTABLE_OUTPUTS, PJRT_Executable_NumOutputs, 44)                         \
    X(PJRT_PROGRAM_DESTROY, PJRT_LoadedExecutable_Destroy, 50)                         \
    X(PJRT_PROGRAM_EXECUTABLE, PJRT_LoadedExecutable_GetExecutable, 51)                \
    X(PJRT_PROGRAM_EXECUTE, PJRT_LoadedExecutable_Execute, 55)                         \
    X(PJRT_PROGRAM_DESERIALIZE, PJRT_Executable_DeserializeAndLoad, 56)                \
    X(PJRT_BUFFER_DESTROY, PJRT_Buffer_Destroy, 58)                                    \
    X(PJRT_BUFFER_SIZE, PJRT_Buffer_OnDeviceSizeInBytes, 64)                           \
    X(PJRT_BUFFER_DEVICE, PJRT_Buffer_Device, 65)                                      \
    X(PJRT_BUFFER_MEMORY, PJRT_Buffer_Memory, 66)                                      \
    X(PJRT_BUFFER_DELETE, PJRT_Buffer_Delete, 67)                                      \
    X(PJRT_BUFFER_IS_DELETED, PJRT_Buffer_IsDeleted, 68)                               \
    X(PJRT_BUFFER_TO_DEVICE, PJRT_Buffer_CopyToDevice, 69)                             \
    X(PJRT_BUFFER_TO_HOST, PJRT_Buffer_ToHostBuffer, 70)                               \
    X(PJRT_TOPOLOGY_COMPILE, PJRT_Compile, 89)                                         \
    X(PJRT_BUFFER_TO_MEMORY, PJRT_Buffer_CopyToMemory, 92)                             \
    X(PJRT_TRANSFER_CREATE, PJRT_Client_CreateBuffersForAsyncHostToDevice, 103)        \
    X(PJRT_TRANSFER_BUFFER, PJRT_AsyncHostToDeviceTransferManager_RetrieveBuffer, 104) \
    X(PJRT_BUFFER_UNINITIALIZED, PJRT_Client_CreateUninitializedBuffer, 112)           \
    X(PJRT_BUFFER_DONATE, PJRT_Buffer_DonateWithControlDependency, 125)                \
    X(PJRT_BUFFER_BITCAST, PJRT_Buffer_Bitcast, 131)

#define X(constant, name, place) constant = (place),
enum pjrt_function_id { PJRT_FUNCTIONS(X) };
#undef X

struct pjrt_error;
typedef struct pjrt_error *pjrt_function(void *arguments);

struct pjrt_header {
    size_t size;
    void *extension;
};

struct pjrt_api {
    struct pjrt_header header, version_header;
    int major, minor;
    pjrt_function *functions[PJRT_MAX_FUNCTIONS]; // as many as header.size covers
};

struct pjrt_statistic {
    int64_t value;
    bool is_set;
};

struct pjrt_statistics {
    int64_t in_use;
    struct pjrt_statistic peak, allocations, largest_allocation, limit;
    struct pjrt_statistic reserved, peak_reserved, reservable, largest_free_block, pool;
};

// The arguments of every function that asks one thing of one object. A plugin refuses a struct that is shorter than its
// own version's and accepts a longer one, hence the padding.
struct pjrt_query {
    struct pjrt_header header;
    void *object;
    union {
        void *pointer;
        size_t size;
        int number;
        bool flag;
        struct {
            const char *start;
            size_t length;
        } text;
        struct {
            void *const *items;
            size_t count;
        } list;
        struct pjrt_statistics statistics;
        char padding[360];
    };
};

struct pjrt_object_arguments {
    struct pjrt_header header;
    void *object;
};

struct pjrt_on_ready_arguments {
    struct pjrt_header header;
    void *event;
    void (*callback)(struct pjrt_error *error, void *context);
    void *context;
};

struct pjrt_execute_arguments {
    struct pjrt_header header;
    void *program, *options;
    void *const *const *inputs; // by device, then by argument
    size_t device_count, input_count;
    void **const *outputs;
    void **completions; // an event for each device; NULL unless the caller wants them
};

// Where these functions leave the object that they make, counted in words after the header.
enum {
    PJRT_CLIENT_CREATE_RESULT = 6,
    PJRT_BUFFER_FROM_HOST_RESULT = 12,
    PJRT_BUFFER_TO_DEVICE_RESULT = 2,
    PJRT_BUFFER_TO_MEMORY_RESULT = 2,
    PJRT_TRANSFER_BUFFER_RESULT = 2,
    PJRT_BUFFER_UNINITIALIZED_RESULT = 7,
    PJRT_BUFFER_DONATE_RESULT = 3,
    PJRT_BUFFER_BITCAST_RESULT = 5,
};

static inline void *pjrt_word(const void *arguments, size_t place) {
    const struct pjrt_header *header = arguments;
    if (header->size < sizeof *header + (place + 1) * sizeof(void *)) return NULL;
    return ((void *const *)(header + 1))[place];
}
