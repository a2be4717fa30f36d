// All that this library knows about a processor.
#pragma once

// Exports `name` as a function that calls `void *chooser(first argument, second argument)` and then jumps to the
// function that it returns. That function sees the job's own return address, on which dlsym and dlopen depend.
#define TAIL_JUMP_HOOK(name, chooser)                                                              \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", %function\n.p2align 4\n" #name \
            ":\n.cfi_startproc\n" TAIL_JUMP_BODY(chooser) ".cfi_endproc\n.size " #name ", .-" #name "\n.popsection")

#if defined(__x86_64__)
#define OLDEST_GLIBC_VERSION "GLIBC_2.2.5"
#define TAIL_JUMP_BODY(chooser)                   \
    "endbr64\n"                                   \
    "sub $24, %rsp\n.cfi_adjust_cfa_offset 24\n"  \
    "mov %rdi, (%rsp)\nmov %rsi, 8(%rsp)\n"       \
    "call " #chooser "\n"                         \
    "mov (%rsp), %rdi\nmov 8(%rsp), %rsi\n"       \
    "add $24, %rsp\n.cfi_adjust_cfa_offset -24\n" \
    "jmp *%rax\n"
#elif defined(__aarch64__)
#define OLDEST_GLIBC_VERSION "GLIBC_2.17"
#define TAIL_JUMP_BODY(chooser)                                                                    \
    "hint 34\n" /* bti c */                                                                        \
    "stp x29, x30, [sp, -32]!\n.cfi_def_cfa_offset 32\n.cfi_offset 29, -32\n.cfi_offset 30, -24\n" \
    "stp x0, x1, [sp, 16]\n"                                                                       \
    "bl " #chooser "\n"                                                                            \
    "mov x16, x0\n"                                                                                \
    "ldp x0, x1, [sp, 16]\n"                                                                       \
    "ldp x29, x30, [sp], 32\n.cfi_restore 29\n.cfi_restore 30\n.cfi_def_cfa_offset 0\n"            \
    "br x16\n"
#else
#error "gpuwhy supports x86-64 and aarch64"
#endif
