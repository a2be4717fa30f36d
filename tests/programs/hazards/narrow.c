// A dynamically linked 32-bit x86 program that needs no 32-bit C library to build. It exits with 3.
__asm__(".globl _start\n_start: mov $1, %eax\nmov $3, %ebx\nint $0x80");
