#include "probe/thread/sockets.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { LARGEST_TABLE = 8 << 20, MOST_SOCKETS = 1 << 16, MOST_COLUMNS = 10 };

static struct endpoint endpoint_of(const uint32_t *words, bool is_version_4, uint16_t port) {
    struct endpoint endpoint = {.port = port};
    const uint32_t mapped[4] = {0, 0, htonl(0xFFFF), words[0]};
    memcpy(&endpoint.address, is_version_4 ? mapped : words, sizeof endpoint.address);
    return endpoint;
}

// "0100007F:1F90": the address's words as they lie in memory, and the port.
static struct endpoint parse_endpoint(const char *text) {
    enum { WORD_DIGITS = 8 };
    uint32_t words[4] = {0};
    size_t digits = strcspn(text, ":"), count = digits / WORD_DIGITS;
    for (size_t i = 0; i < count && i < COUNT_OF(words); i++) {
        char word[WORD_DIGITS + 1] = {0};
        memcpy(word, text + i * WORD_DIGITS, WORD_DIGITS);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    return endpoint_of(words, count == 1, text[digits] ? (uint16_t)strtoul(text + digits + 1, NULL, 16) : 0);
}

static void add_internet_row(socket_list *sockets, char *const *columns, size_t count) {
    enum { HERE = 1, THERE = 2, STATE = 3, INODE = 9 };
    if (count <= INODE) return;
    *LIST_PUSH(sockets) = (struct socket_facts){.inode = strtoull(columns[INODE], NULL, 10),
                                                .is_listening = strtol(columns[STATE], NULL, 16) == TCP_LISTEN,
                                                .here = parse_endpoint(columns[HERE]),
                                                .there = parse_endpoint(columns[THERE])};
}

static void add_unix_row(socket_list *sockets, char *const *columns, size_t count) {
    enum { FLAGS = 3, INODE = 6, ACCEPTS = 1 << 16 };
    if (count <= INODE || !(strtoul(columns[FLAGS], NULL, 16) & ACCEPTS)) return;
    *LIST_PUSH(sockets) =
        (struct socket_facts){.inode = strtoull(columns[INODE], NULL, 10), .is_local = true, .is_listening = true};
}

void sockets_seen_by(int pid, socket_list *sockets) {
    static const struct {
        const char *name;
        void (*add)(socket_list *sockets, char *const *columns, size_t count);
    } TABLES[] = {{"tcp", add_internet_row},
                  {"tcp6", add_internet_row},
                  {"udp", add_internet_row},
                  {"udp6", add_internet_row},
                  {"unix", add_unix_row}};
    struct buffer text = {0};
    sockets->count = 0;
    for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
        if (!file_read(&text, LARGEST_TABLE, "/proc/%d/net/%s", pid, TABLES[i].name) || !text.length) continue;
        char *lines, *rest;
        strtok_r(text.data, "\n", &lines); // the headings
        for (char *line; (line = strtok_r(NULL, "\n", &lines));) {
            char *columns[MOST_COLUMNS];
            size_t count = 0;
            while (count < MOST_COLUMNS && (columns[count] = strtok_r(count ? NULL : line, " ", &rest))) count++;
            TABLES[i].add(sockets, columns, count);
        }
    }
    buffer_free(&text);
}

static void add_connection(socket_list *sockets, const struct nlmsghdr *header) {
    enum { BYTE_COUNTS_OFFSET = 120 }; // of tcpi_bytes_acked and tcpi_bytes_received, which old headers lack
    if (header->nlmsg_len < NLMSG_LENGTH(sizeof(struct inet_diag_msg)) || sockets->count >= MOST_SOCKETS) return;
    const struct inet_diag_msg *message = NLMSG_DATA(header);
    bool is_version_4 = message->idiag_family == AF_INET;
    struct socket_facts *socket = LIST_PUSH(sockets);
    socket->inode = message->idiag_inode;
    socket->here = endpoint_of(message->id.idiag_src, is_version_4, ntohs(message->id.idiag_sport));
    socket->there = endpoint_of(message->id.idiag_dst, is_version_4, ntohs(message->id.idiag_dport));
    int left = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof *message));
    for (struct rtattr *part = (struct rtattr *)(message + 1); RTA_OK(part, left); part = RTA_NEXT(part, left)) {
        uint64_t counts[2];
        if (part->rta_type != INET_DIAG_INFO || RTA_PAYLOAD(part) < BYTE_COUNTS_OFFSET + sizeof counts) continue;
        memcpy(counts, (const char *)RTA_DATA(part) + BYTE_COUNTS_OFFSET, sizeof counts);
        socket->bytes = counts[0] + counts[1];
    }
}

static void dump_connections(int kernel, uint8_t family, socket_list *sockets) {
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = family,
         .sdiag_protocol = IPPROTO_TCP,
         .idiag_ext = 1 << (INET_DIAG_INFO - 1),
         .idiag_states = 1 << TCP_ESTABLISHED | 1 << TCP_CLOSE_WAIT | 1 << TCP_FIN_WAIT2}};
    if (send(kernel, &request, sizeof request, 0) < 0) return;
    struct nlmsghdr reply[2048];
    for (ssize_t left; (left = recv(kernel, reply, sizeof reply, MSG_DONTWAIT)) > 0;)
        for (const struct nlmsghdr *header = reply; NLMSG_OK(header, left); header = NLMSG_NEXT(header, left)) {
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
            add_connection(sockets, header);
        }
}

void sockets_with_traffic(socket_list *sockets) {
    sockets->count = 0;
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0) return;
    dump_connections(kernel, AF_INET, sockets);
    dump_connections(kernel, AF_INET6, sockets);
    close(kernel);
}

const struct socket_facts *socket_by_inode(const socket_list *sockets, uint64_t inode) {
    for (size_t i = 0; i < sockets->count; i++)
        if (sockets->items[i].inode == inode) return &sockets->items[i];
    return NULL;
}

static bool is_same(const struct endpoint *one, const struct endpoint *other) {
    return one->port == other->port && memcmp(one->address.s6_addr, other->address.s6_addr, sizeof one->address) == 0;
}

const struct socket_facts *socket_other_end(const socket_list *sockets, const struct socket_facts *socket) {
    for (size_t i = 0; socket->there.port && i < sockets->count; i++) {
        const struct socket_facts *other = &sockets->items[i];
        if (is_same(&other->here, &socket->there) && is_same(&other->there, &socket->here)) return other;
    }
    return NULL;
}

void endpoint_text(struct endpoint endpoint, char *text, size_t capacity) {
    enum { MAPPED_PREFIX = 12 };
    char address[INET6_ADDRSTRLEN];
    bool is_version_4 = IN6_IS_ADDR_V4MAPPED(&endpoint.address);
    inet_ntop(is_version_4 ? AF_INET : AF_INET6, endpoint.address.s6_addr + (is_version_4 ? MAPPED_PREFIX : 0), address,
              sizeof address);
    snprintf(text, capacity, is_version_4 ? "%s:%u" : "[%s]:%u", address, endpoint.port);
}
