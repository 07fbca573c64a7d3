# A table of up to 1,024 bytes. AVX-512 holds it in registers and reads 64 entries at once, which no compiler
# does by itself.

from libc.string cimport memcpy

cdef extern from *:
    """
    #ifdef __AVX512VBMI2__
    #include <immintrin.h>
    #define HAS_BYTE_SHUFFLES 1

    static inline Py_ssize_t shuffle_row(
        const uint8_t* table, uint16_t size, const uint16_t* levels, Py_ssize_t count, uint8_t* found, uint16_t* missed
    ) {
        __m512i parts[16], limit = _mm512_set1_epi16(size), half = _mm512_set1_epi16(32);
        uint16_t first_places[32];
        uint8_t even_bytes[64];
        for (int k = 0; k < 16; k++) parts[k] = _mm512_loadu_si512(table + 64 * k);
        for (int k = 0; k < 32; k++) first_places[k] = k;
        for (int k = 0; k < 64; k++) even_bytes[k] = 2 * k;
        __m512i places = _mm512_loadu_si512(first_places), evens = _mm512_loadu_si512(even_bytes);
        __m512i ones = _mm512_set1_epi8(1), odds = _mm512_add_epi8(evens, ones);
        Py_ssize_t misses = 0;
        for (Py_ssize_t x = 0; x < count; x += 64) {
            uint64_t inside = count - x < 64 ? (1ULL << (count - x)) - 1 : ~0ULL;
            __m512i words[2] = {_mm512_loadu_si512(levels + x), _mm512_loadu_si512(levels + x + 32)}, read[8];
            __m512i low = _mm512_permutex2var_epi8(words[0], evens, words[1]);
            __m512i high = _mm512_permutex2var_epi8(words[0], odds, words[1]);
            for (int k = 0; k < 8; k++) read[k] = _mm512_permutex2var_epi8(parts[2 * k], low, parts[2 * k + 1]);
            __mmask64 bit_7 = _mm512_movepi8_mask(low), bit_8 = _mm512_test_epi8_mask(high, ones);
            __mmask64 bit_9 = _mm512_test_epi8_mask(high, _mm512_set1_epi8(2));
            for (int k = 0; k < 4; k++) read[k] = _mm512_mask_blend_epi8(bit_7, read[2 * k], read[2 * k + 1]);
            for (int k = 0; k < 2; k++) read[k] = _mm512_mask_blend_epi8(bit_8, read[2 * k], read[2 * k + 1]);
            _mm512_mask_storeu_epi8(found + x, inside, _mm512_mask_blend_epi8(bit_9, read[0], read[1]));
            for (int k = 0; k < 2; k++) {
                __mmask32 beyond = _mm512_mask_cmpge_epu16_mask((__mmask32)(inside >> 32 * k), words[k], limit);
                /* Merging into `places` spares Zen a false dependency. */
                _mm512_storeu_si512(missed + misses, _mm512_mask_compress_epi16(places, beyond, places));
                misses += __builtin_popcount(beyond);
                places = _mm512_add_epi16(places, half);
            }
        }
        return misses;
    }
    #else
    #define HAS_BYTE_SHUFFLES 0
    #define shuffle_row(table, size, levels, count, found, missed) 0
    #endif
    """
    const bint HAS_BYTE_SHUFFLES
    Py_ssize_t shuffle_row(
        const uint8_t* table, uint16_t size, const uint16_t* levels, Py_ssize_t count, uint8_t* found, uint16_t* missed
    ) noexcept nogil

cdef enum:
    MOST_BYTES = 1024
    # Rows are read in pieces of this many pixels.
    PIECE = 1024


cdef struct ByteTable:
    uint8_t[MOST_BYTES] entries
    uint16_t size


cdef fill_byte_table(ByteTable* table, bytes entries):
    if len(entries) > MOST_BYTES:
        raise ValueError("a table of bytes has at most 1,024")
    table.size = len(entries)
    memcpy(table.entries, <const uint8_t*>entries, table.size)


cdef inline Py_ssize_t read_bytes(
    const ByteTable* table, const uint16_t* levels, Py_ssize_t count, uint8_t* found, uint16_t* missed
) noexcept nogil:
    """Set ``found`` to the entries at ``levels``. Returns how many lie past the table, and lists their places.

    ``levels`` and ``missed`` need SLACK.
    """
    cdef Py_ssize_t x, misses = 0
    cdef uint16_t level, size = table.size
    if HAS_BYTE_SHUFFLES:
        return shuffle_row(table.entries, size, levels, count, found, missed)
    for x in range(count):
        level = levels[x]
        found[x] = table.entries[level % MOST_BYTES]
        missed[misses] = x
        misses += level >= size
    return misses
