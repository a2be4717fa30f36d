// The sockets behind a process's descriptors, from the kernel's tables. No socket of the job is touched.
#pragma once
#include <netinet/in.h>
#include <stdbool.h>

#include "base/alloc.h"

struct endpoint {
    struct in6_addr address; // an IPv4 address is mapped into it
    uint16_t port;
};

struct socket_facts {
    uint64_t inode;
    bool is_local, is_listening; // a local one is a Unix socket, and has no endpoints
    struct endpoint here, there;
    uint64_t bytes; // received and acknowledged; from sockets_with_traffic only
};

typedef LIST(struct socket_facts) socket_list;

// Each replaces the list. The first gives the TCP and UDP sockets, and the listening Unix sockets, of the process's
// network namespace. The second gives the TCP connections of our own.
void sockets_seen_by(int pid, socket_list *sockets);
void sockets_with_traffic(socket_list *sockets);

const struct socket_facts *socket_by_inode(const socket_list *sockets, uint64_t inode);
// The other end of a connection, if it is on this machine.
const struct socket_facts *socket_other_end(const socket_list *sockets, const struct socket_facts *socket);
void endpoint_text(struct endpoint endpoint, char *text, size_t capacity);
