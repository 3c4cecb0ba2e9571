/* The external32 representation: unpadded, big-endian, with sizes that the standard fixes.
 *
 * A chunk of the native stream passes through a small buffer, and each run of equal elements in it
 * is converted by one loop. A long or a wide character keeps only its least significant bytes.
 */
#include <float.h>

#include "mpi/datatype.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "conversion reverses the bytes");

enum { CHUNK = 4096, QUADRUPLE = 16 };

#if LDBL_MANT_DIG == 64
typedef __float128 Quadruple;
#else
typedef long double Quadruple;
#endif

/* A complex number is two scalars. */
typedef struct {
    uint64_t count, native_size, external_size;
    bool is_signed, is_long_double;
} Scalars;

static Scalars scalars_of(const Datatype *basic, uint64_t count)
{
    Element element = basic->element;
    uint64_t each = element >= ELEMENT_COMPLEX_FLOAT16 ? 2 : 1;
    return (Scalars){count * each, basic->size / each, basic->external_size / each,
                     element <= ELEMENT_INT128,
                     element == ELEMENT_LONG_DOUBLE || element == ELEMENT_COMPLEX_LONG_DOUBLE};
}

static inline void reverse(uint8_t *to, const uint8_t *from, uint64_t size)
{
    for (uint64_t i = 0; i < size; i++)
        to[i] = from[size - 1 - i];
}

#define SWAP_ALL(bits)                                                                             \
    for (uint64_t at = 0; at < count * size; at += (bits) / 8) {                                   \
        uint##bits##_t word;                                                                       \
        memcpy(&word, from + at, sizeof word);                                                     \
        word = __builtin_bswap##bits(word);                                                        \
        memcpy(to + at, &word, sizeof word);                                                       \
    }

static void reverse_each(uint8_t *to, const uint8_t *from, uint64_t count, uint64_t size)
{
    if (size == 1)
        memcpy(to, from, count);
    else if (size == 4)
        SWAP_ALL(32)
    else if (size == 8)
        SWAP_ALL(64)
    else
        for (uint64_t at = 0; at < count * size; at += size)
            reverse(to + at, from + at, size);
}

static void encode_scalar(const Scalars *scalars, const uint8_t *native, uint8_t *external)
{
    if (scalars->is_long_double) {
        long double value;
        memcpy(&value, native, sizeof value);
        reverse(external, (const uint8_t *)&(Quadruple){value}, QUADRUPLE);
    } else {
        reverse(external, native, scalars->external_size);
    }
}

static void decode_scalar(const Scalars *scalars, uint8_t *native, const uint8_t *external)
{
    if (scalars->is_long_double) {
        Quadruple wide;
        reverse((uint8_t *)&wide, external, QUADRUPLE);
        memset(native, 0, sizeof(long double));
        memcpy(native, &(long double){wide}, LDBL_MANT_DIG == 64 ? 10 : sizeof(long double));
    } else {
        memset(native, scalars->is_signed && external[0] & 0x80 ? 0xff : 0, scalars->native_size);
        reverse(native, external, scalars->external_size);
    }
}

static void convert_run(Scalars scalars, uint8_t *native, uint8_t *external, bool encoding)
{
    if (scalars.native_size == scalars.external_size && !scalars.is_long_double) {
        reverse_each(encoding ? external : native, encoding ? native : external, scalars.count,
                     scalars.native_size);
        return;
    }
    for (uint64_t i = 0; i < scalars.count; i++) {
        if (encoding)
            encode_scalar(&scalars, native, external);
        else
            decode_scalar(&scalars, native, external);
        native += scalars.native_size;
        external += scalars.external_size;
    }
}

static uint64_t native_offset(const Datatype *type, Measure measure, uint64_t amount)
{
    return datatype_locate(type, measure, amount).before.in[IN_BYTES];
}

static void convert(const Datatype *type, Buffer buffer, uint64_t offset, uint8_t *external,
                    uint64_t length, bool encoding)
{
    uint8_t chunk[CHUNK];
    uint64_t start = native_offset(type, IN_EXTERNAL32, offset);
    uint64_t end = native_offset(type, IN_EXTERNAL32, offset + length);
    for (uint64_t stop; start < end; start = stop) {
        stop = end - start > CHUNK ? native_offset(type, IN_BYTES, start + CHUNK) : end;
        if (encoding)
            buffer_read(buffer, start, chunk, stop - start);
        for (uint64_t at = start; at < stop;) {
            Place place = datatype_locate(type, IN_BYTES, at);
            uint64_t count = (stop - at) / place.basic->size;
            if (count > place.run)
                count = place.run;
            convert_run(scalars_of(place.basic, count), chunk + (at - start),
                        external + (place.before.in[IN_EXTERNAL32] - offset), encoding);
            at += count * place.basic->size;
        }
        if (!encoding)
            buffer_write(buffer, start, chunk, stop - start);
    }
}

void external32_encode(const Datatype *type, Buffer from, uint64_t offset, void *external,
                       uint64_t length)
{
    convert(type, from, offset, external, length, true);
}

void external32_decode(const Datatype *type, Buffer to, uint64_t offset, const void *external,
                       uint64_t length)
{
    convert(type, to, offset, (uint8_t *)external, length, false);
}
