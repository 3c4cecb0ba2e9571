/* Which vector instructions this x86 processor has. */
#pragma once

/* glibc has already asked. The compiler's way asks again as the library loads, and each question
 * traps in a virtual machine. `NAME` and `name` are their two spellings of a feature. */
#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#define PROCESSOR_HAS(NAME, name) CPU_FEATURE_ACTIVE(NAME)
#else
#define PROCESSOR_HAS(NAME, name) __builtin_cpu_supports(#name)
#endif

/* VBMI marks the processors that run 512-bit instructions at their full clock rate. */
#define PROCESSOR_HAS_AVX512()                                                                     \
    (PROCESSOR_HAS(AVX512_VBMI, avx512vbmi) && PROCESSOR_HAS(AVX512BW, avx512bw))
