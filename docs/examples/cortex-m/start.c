/* The least start-up code for qemu's mps2-an386 board. A real board's SDK brings its own. */
#include <stdint.h>

void _start(void); /* newlib's, which calls main */

static void reset(void)
{
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* The FPU is off after a reset. */
    __asm__ volatile("dsb\n isb");
    _start();
}

/* At address 0, the core reads its stack pointer and where to begin. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void);
} vectors = {0x20400000, reset};
