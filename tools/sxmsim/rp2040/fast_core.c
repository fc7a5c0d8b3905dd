/* Runs the plain Thumb instructions of a Cortex-M0+, about 50 times as fast as rp2040py.
 *
 * It stops before anything that needs a peripheral or an exception, and leaves that to rp2040py.
 * Encodings and flags: Arm's ARMv6-M Architecture Reference Manual, chapters A5 and A6.
 * The cycle counts are rp2040py's, and a test holds the two in step.
 */
#include <stdint.h>
#include <string.h>

typedef uint32_t u32;

enum { SP = 13, LR, PC };
enum { SPENT, NEEDS_HELP, AT_BREAKPOINT };
enum { ROM_SIZE = 0x4000, FLASH = 0x10000000, FLASH_SIZE = 0x1000000 };
enum { RAM = 0x20000000, RAM_SIZE = 264 * 1024 };
/* The registers of the SIO that MicroPython uses in every look-up (RP2040 datasheet, 2.3.1.7). */
#define SIO 0xD0000000u
enum { CPUID = 0, SPINLOCK_ST = 0x5C, SPINLOCK0 = 0x100, SPINLOCKS = 32 };
enum { UDIVIDEND = 0x60, UDIVISOR = 0x64, SDIVIDEND = 0x68, SDIVISOR = 0x6C };
enum { QUOTIENT = 0x70, REMAINDER = 0x74, DIV_CSR = 0x78, DIV_DIRTY = 2, DIV_CYCLES = 8 };
enum { BREAKPOINT_SLOTS = 1 << 20 };

/* fast_core.py declares the same fields. */
typedef struct {
    u32 *registers;
    uint8_t *rom, *flash, *ram;
    uint8_t *breakpoints; /* by half of the address, modulo their number */
    u32 apsr, primask, interrupt_waits;
    u32 cycles, divider_cycles; /* of the last run */
    u32 spinlocks, dividend, divisor, quotient, remainder, divider_status;
} Core;

static inline uint8_t *readable(Core *core, u32 address) {
    if (address - RAM < RAM_SIZE) return core->ram + (address - RAM);
    if (address - FLASH < FLASH_SIZE) return core->flash + (address - FLASH);
    return address < ROM_SIZE ? core->rom + address : 0;
}

static void divide(Core *core, int is_signed) {
    int64_t a = is_signed ? (int64_t)(int32_t)core->dividend : (int64_t)core->dividend;
    int64_t b = is_signed ? (int64_t)(int32_t)core->divisor : (int64_t)core->divisor;
    core->quotient = b ? a / b : a < 0 ? 1 : -1;
    core->remainder = b ? a % b : a;
    core->divider_status = 3;
    core->divider_cycles += DIV_CYCLES;
}

/* These two return 0, and change nothing, for a register that is rp2040py's. */
static int read_sio(Core *core, u32 offset, u32 *value) {
    if (offset - SPINLOCK0 < 4 * SPINLOCKS) {
        u32 bit = 1u << (offset - SPINLOCK0) / 4;
        *value = bit & ~core->spinlocks;
        core->spinlocks |= bit;
        return 1;
    }
    switch (offset) {
    case CPUID: *value = 0; return 1;
    case SPINLOCK_ST: *value = core->spinlocks; return 1;
    case UDIVIDEND: case SDIVIDEND: *value = core->dividend; return 1;
    case UDIVISOR: case SDIVISOR: *value = core->divisor; return 1;
    case QUOTIENT: *value = core->quotient; core->divider_status &= ~DIV_DIRTY; return 1;
    case REMAINDER: *value = core->remainder; return 1;
    case DIV_CSR: *value = core->divider_status; return 1;
    }
    return 0;
}

static int write_sio(Core *core, u32 offset, u32 value) {
    if (offset - SPINLOCK0 < 4 * SPINLOCKS) {
        core->spinlocks &= ~(1u << (offset - SPINLOCK0) / 4);
        return 1;
    }
    switch (offset) {
    case UDIVIDEND: case SDIVIDEND: core->dividend = value; break;
    case UDIVISOR: case SDIVISOR: core->divisor = value; break;
    case QUOTIENT: core->quotient = value; core->divider_status = 3; return 1;
    case REMAINDER: core->remainder = value; core->divider_status = 3; return 1;
    default: return 0;
    }
    divide(core, offset >= SDIVIDEND);
    return 1;
}

/* These two return the cycles taken, or 0 for an address that is rp2040py's. */
static inline int load(Core *core, u32 address, u32 size, int is_signed, u32 *value) {
    uint8_t *at = readable(core, address);
    if (address & (size - 1)) return 0;
    if (!at) return size == 4 && read_sio(core, address - SIO, value);
    if (size == 4) memcpy(value, at, 4);
    else if (size == 2) *value = is_signed ? (int16_t)(at[0] | at[1] << 8) : at[0] | at[1] << 8;
    else *value = is_signed ? (int8_t)at[0] : at[0];
    return 2;
}

static inline int store(Core *core, u32 address, u32 size, u32 value) {
    if (address & (size - 1)) return 0;
    if (address - RAM >= RAM_SIZE) return size == 4 && write_sio(core, address - SIO, value);
    memcpy(core->ram + (address - RAM), &value, size);
    return 2;
}

/* Moves the registers that have a bit in `list`. Returns the cycles taken, or 0. */
static inline int transfer(Core *core, u32 address, u32 list, int is_load) {
    u32 count = __builtin_popcount(list);
    uint8_t *at = readable(core, address);
    if (!at || address & 3 || (!is_load && address < RAM)) return 0;
    if (readable(core, address + 4 * count - 1) != at + 4 * count - 1) return 0;
    for (; list; list &= list - 1, at += 4) {
        u32 *each = &core->registers[__builtin_ctz(list)];
        if (is_load) memcpy(each, at, 4);
        else memcpy(at, each, 4);
    }
    return 1 + count;
}

typedef struct { u32 n, z, c, v; } Flags;

static inline u32 logical(Flags *flags, u32 result) {
    flags->n = result >> 31;
    flags->z = !result;
    return result;
}

static inline u32 add(Flags *flags, u32 a, u32 b, u32 carry) {
    uint64_t sum = (uint64_t)a + b + carry;
    flags->c = sum >> 32;
    flags->v = (~(a ^ b) & (a ^ (u32)sum)) >> 31;
    return logical(flags, sum);
}

enum { LSL, LSR, ASR, ROR };

static inline u32 shift(Flags *flags, int kind, u32 value, u32 by) {
    if (!by) return logical(flags, value);
    if (kind == ROR) {
        value = value >> (by & 31) | value << (-by & 31);
        flags->c = value >> 31;
        return logical(flags, value);
    }
    if (by > 33) by = 33;
    if (kind == LSL) {
        flags->c = (uint64_t)value << by >> 32 & 1;
        return logical(flags, (uint64_t)value << by);
    }
    int64_t wide = kind == ASR ? (int64_t)(int32_t)value : (int64_t)value;
    flags->c = wide >> (by - 1) & 1;
    return logical(flags, wide >> by);
}

static inline u32 holds(Flags *flags, u32 condition) {
    switch (condition >> 1) {
    case 0: return flags->z ^ (condition & 1);
    case 1: return flags->c ^ (condition & 1);
    case 2: return flags->n ^ (condition & 1);
    case 3: return flags->v ^ (condition & 1);
    case 4: return (flags->c && !flags->z) ^ (condition & 1);
    case 5: return (flags->n == flags->v) ^ (condition & 1);
    default: return (flags->n == flags->v && !flags->z) ^ (condition & 1);
    }
}

static inline void process_data(Flags *flags, u32 operation, u32 *d, u32 m) {
    switch (operation) {
    case 0: *d = logical(flags, *d & m); break;
    case 1: *d = logical(flags, *d ^ m); break;
    case 2: *d = shift(flags, LSL, *d, m & 255); break;
    case 3: *d = shift(flags, LSR, *d, m & 255); break;
    case 4: *d = shift(flags, ASR, *d, m & 255); break;
    case 5: *d = add(flags, *d, m, flags->c); break;        /* ADC */
    case 6: *d = add(flags, *d, ~m, flags->c); break;       /* SBC */
    case 7: *d = shift(flags, ROR, *d, m & 255); break;
    case 8: logical(flags, *d & m); break;                  /* TST */
    case 9: *d = add(flags, 0, ~m, 1); break;               /* RSB */
    case 10: add(flags, *d, ~m, 1); break;                  /* CMP */
    case 11: add(flags, *d, m, 0); break;                   /* CMN */
    case 12: *d = logical(flags, *d | m); break;
    case 13: *d = logical(flags, *d * m); break;
    case 14: *d = logical(flags, *d & ~m); break;
    case 15: *d = logical(flags, ~m); break;
    }
}

#define IS_EXCEPTION_RETURN(address) ((address) >> 28 == 15)

/* ADD, CMP, MOV, BX and BLX, on any registers. */
static inline int use_high_registers(u32 *r, Flags *flags, u32 op, u32 pc) {
    u32 d = (op >> 4 & 8) | (op & 7), m = op >> 3 & 15;
    u32 left = d == PC ? pc + 4 : r[d], value = m == PC ? pc + 4 : r[m];
    switch (op >> 8 & 3) {
    case 0: value += left; break;
    case 1: add(flags, left, ~value, 1); return 1;
    case 3:
        if (IS_EXCEPTION_RETURN(value)) return 0;
        if (op & 0x80) r[LR] = (pc + 2) | 1;
        d = PC;
    }
    r[d] = value & (d == PC ? ~1u : d == SP ? ~3u : ~0u);
    return 1 + (d == PC);
}

static inline int do_miscellaneous(Core *core, u32 op) {
    u32 *r = core->registers, *d = &r[op & 7], m = r[op >> 3 & 7], top;
    u32 size = 4 * __builtin_popcount(op & 0x1FF);
    int cycles;
    switch (op >> 8 & 15) {
    case 0: r[SP] += op & 0x80 ? -4 * (op & 127) : 4 * (op & 127); return 1;
    case 2: /* SXTH, SXTB, UXTH, UXTB */
        if (op & 0x80) *d = op & 0x40 ? (uint8_t)m : (uint16_t)m;
        else *d = op & 0x40 ? (int8_t)m : (int16_t)m;
        return 1;
    case 4: case 5: /* PUSH; rp2040py takes no cycle for LR */
        if (!(cycles = transfer(core, r[SP] - size, (op & 255) | (op & 256) << 6, 0))) return 0;
        r[SP] -= size;
        return cycles - (op >> 8 & 1);
    case 6: /* CPSIE, CPSID */
        if (core->interrupt_waits) return 0;
        core->primask = op >> 4 & 1;
        return 1;
    case 12: case 13: /* POP */
        if (op & 256 && (!load(core, r[SP] + size - 4, 4, 0, &top) || IS_EXCEPTION_RETURN(top)))
            return 0;
        if (!(cycles = transfer(core, r[SP], (op & 255) | (op & 256) << 7, 1))) return 0;
        r[SP] += size;
        r[PC] &= ~1u;
        return cycles + (op >> 8 & 1);
    case 15: return op == 0xBF00; /* NOP */
    }
    return 0;
}

static inline int do_wide(Core *core, u32 op, u32 pc) {
    u32 *r = core->registers, low;
    if (!load(core, pc + 2, 2, 0, &low)) return 0;
    r[PC] = pc + 4;
    if ((low & 0xD000) == 0xD000) { /* BL */
        u32 s = op >> 10 & 1, i1 = !((low >> 13 & 1) ^ s), i2 = !((low >> 11 & 1) ^ s);
        r[LR] = r[PC] | 1;
        r[PC] += -s << 24 | i1 << 23 | i2 << 22 | (op & 0x3FF) << 12 | (low & 0x7FF) << 1;
    } else if (op == 0xF3EF && (low & 0xF0FF) == 0x8010) { /* MRS from PRIMASK */
        r[low >> 8 & 15] = core->primask;
    } else if ((op & 0xFFF0) == 0xF380 && low == 0x8810 && !core->interrupt_waits) { /* MSR */
        core->primask = r[op & 15] & 1;
    } else if (op != 0xF3BF) { /* but for the barriers */
        return 0;
    }
    return 3;
}

/* Returns the cycles taken, or 0 with nothing changed but the PC. */
static inline int step(Core *core, Flags *flags, u32 pc) {
    u32 *r = core->registers, op;
    if (!load(core, pc, 2, 0, &op)) return 0;
    u32 *d = &r[op & 7], n = r[op >> 3 & 7], *upper = &r[op >> 8 & 7];
    u32 imm5 = op >> 6 & 31, imm8 = op & 255, m = r[imm5 & 7];
    int cycles;
    r[PC] = pc + 2;
    switch (op >> 11) {
    case 0: *d = shift(flags, LSL, n, imm5); return 1;
    case 1: *d = shift(flags, LSR, n, imm5 ? imm5 : 32); return 1;
    case 2: *d = shift(flags, ASR, n, imm5 ? imm5 : 32); return 1;
    case 3:
        if (op & 0x400) m = imm5 & 7;
        *d = op & 0x200 ? add(flags, n, ~m, 1) : add(flags, n, m, 0);
        return 1;
    case 4: *upper = logical(flags, imm8); return 1;
    case 5: add(flags, *upper, ~imm8, 1); return 1;
    case 6: *upper = add(flags, *upper, imm8, 0); return 1;
    case 7: *upper = add(flags, *upper, ~imm8, 1); return 1;
    case 8:
        if (op & 0x400) return use_high_registers(r, flags, op, pc);
        process_data(flags, op >> 6 & 15, d, n);
        return 1;
    case 9: return load(core, ((pc + 4) & ~3u) + 4 * imm8, 4, 0, upper);
    case 10:
        if ((op >> 9 & 3) == 3) return load(core, n + m, 1, 1, d);
        return store(core, n + m, 4 >> (op >> 9 & 3), *d);
    case 11:
        if ((op >> 9 & 3) == 3) return load(core, n + m, 2, 1, d);
        return load(core, n + m, 4 >> (op >> 9 & 3), 0, d);
    case 12: return store(core, n + 4 * imm5, 4, *d);
    case 13: return load(core, n + 4 * imm5, 4, 0, d);
    case 14: return store(core, n + imm5, 1, *d);
    case 15: return load(core, n + imm5, 1, 0, d);
    case 16: return store(core, n + 2 * imm5, 2, *d);
    case 17: return load(core, n + 2 * imm5, 2, 0, d);
    case 18: return store(core, r[SP] + 4 * imm8, 4, *upper);
    case 19: return load(core, r[SP] + 4 * imm8, 4, 0, upper);
    case 20: *upper = ((pc + 4) & ~3u) + 4 * imm8; return 1;
    case 21: *upper = r[SP] + 4 * imm8; return 1;
    case 22: case 23: return do_miscellaneous(core, op);
    case 24: case 25: /* STM, LDM */
        cycles = transfer(core, *upper, imm8, op >> 11 & 1);
        if (cycles && !(op >> 11 & imm8 >> (op >> 8 & 7) & 1)) *upper += 4 * (cycles - 1);
        return cycles;
    case 26: case 27:
        if ((op >> 9 & 7) == 7) return 0; /* UDF, SVC */
        if (!holds(flags, op >> 8 & 15)) return 1;
        r[PC] = pc + 4 + 2 * (int8_t)imm8;
        return 2;
    case 28: r[PC] = pc + 4 + ((int32_t)(op << 21) >> 20); return 2;
    case 30: return do_wide(core, op, pc);
    }
    return 0;
}

/* Runs at least one instruction if it can, even at a breakpoint. */
int run(Core *core, u32 budget) {
    u32 apsr = core->apsr, cycles = 0, *r = core->registers;
    Flags flags = {apsr >> 31, apsr >> 30 & 1, apsr >> 29 & 1, apsr >> 28 & 1};
    int why = SPENT;
    core->divider_cycles = 0;
    do {
        u32 pc = r[PC] & ~1u, taken = step(core, &flags, pc);
        cycles += taken;
        if (!taken) {
            r[PC] = pc;
            why = NEEDS_HELP;
        } else if (core->breakpoints[r[PC] / 2 % BREAKPOINT_SLOTS]) {
            why = AT_BREAKPOINT;
        }
    } while (why == SPENT && cycles < budget);
    core->apsr = flags.n << 31 | flags.z << 30 | flags.c << 29 | flags.v << 28;
    core->cycles = cycles;
    return why;
}
