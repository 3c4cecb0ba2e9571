/* Predefined datatypes, decoding, external32's special formats, extreme types and refusals. */
/* ranks: 1 */
#include <limits.h>
#include <mpi.h>
#include <string.h>
#include <wchar.h>

#include "check.h"
#include "errors.h"

static void check_extent(MPI_Datatype type, MPI_Count size, MPI_Count lb, MPI_Count extent)
{
    MPI_Count actual_size, actual_lb, actual_extent;
    MPI_Type_size_x(type, &actual_size);
    MPI_Type_get_extent_x(type, &actual_lb, &actual_extent);
    CHECK_EQUAL(actual_size, size);
    CHECK_EQUAL(actual_lb, lb);
    CHECK_EQUAL(actual_extent, extent);
}

static void test_predefined(void)
{
    check_extent(MPI_SHORT_INT, 6, 0, 8);
    check_extent(MPI_DOUBLE_INT, 12, 0, 16);
    check_extent(MPI_LONG_DOUBLE_INT, 20, 0, 32);
    check_extent(MPI_COMPLEX32, 32, 0, 32);
    MPI_Datatype type, again;
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT, &type);
    CHECK(type == MPI_FLOAT_INT);
    MPI_Type_get_value_index(MPI_INT, MPI_FLOAT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    CHECK(type == MPI_REAL8);
    CHECK_EQUAL(class_of(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 3, &type)), MPI_ERR_ARG);
    MPI_Type_create_f90_integer(10, &type);
    check_extent(type, 8, 0, 8);
    MPI_Type_create_f90_complex(MPI_UNDEFINED, 30, &type);
    check_extent(type, 8, 0, 8);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    CHECK(type == again);
    double sum = 2;
    MPI_Reduce_local(&(double){3}, &sum, 1, type, MPI_SUM);
    CHECK(sum == 5);
    int selectors[2];
    CHECK(!MPI_Type_get_contents(type, 2, 0, 0, selectors, NULL, NULL));
    CHECK(selectors[0] == 7 && selectors[1] == MPI_UNDEFINED);
    CHECK_EQUAL(class_of(MPI_Type_free(&type)), MPI_ERR_TYPE);
    CHECK_EQUAL(class_of(MPI_Type_create_f90_real(99, 1, &type)), MPI_ERR_ARG);
}

/* Compares integers, addresses, large counts and the number of types, then frees the type. */
static void check_contents(MPI_Datatype type, int expected_combiner, const char *expected)
{
    MPI_Count counts[4], large[20];
    int integers[20], combiner;
    MPI_Aint addresses[20];
    MPI_Datatype types[2];
    MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
    CHECK_EQUAL(combiner, expected_combiner);
    CHECK(!MPI_Type_get_contents_c(type, 20, 20, 20, 2, integers, addresses, large, types));
    char text[200], *end = text;
    for (int kind = 0; kind < 3; kind++) {
        for (int i = 0; i < counts[kind]; i++)
            end += sprintf(end, "%ld ",
                           kind == 0   ? integers[i]
                           : kind == 1 ? addresses[i]
                                       : (long)large[i]);
        end += sprintf(end, "| ");
    }
    sprintf(end, "%d", (int)counts[3]);
    CHECK(!strcmp(text, expected) && types[0] == MPI_INT);
    int error = MPI_Type_get_envelope(type, integers, integers + 1, integers + 2, &combiner);
    CHECK_EQUAL(class_of(error), counts[2] ? MPI_ERR_TYPE : MPI_SUCCESS);
    MPI_Type_free(&type);
}

static void test_decoding(void)
{
    MPI_Datatype type, two[] = {MPI_INT, MPI_CHAR};
    const int small[] = {1, 2}, medium[] = {5, 6};
    const MPI_Aint offsets[] = {8, 40};
    const MPI_Count wide_small[] = {1, 2}, wide_medium[] = {5, 6};
    MPI_Type_dup(MPI_INT, &type);
    check_contents(type, MPI_COMBINER_DUP, "| | | 1");
    MPI_Type_contiguous_c(3, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_CONTIGUOUS, "| | 3 | 1");
    MPI_Type_vector(3, 2, -4, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_VECTOR, "3 2 -4 | | | 1");
    MPI_Type_vector_c(3, 2, -4, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_VECTOR, "| | 3 2 -4 | 1");
    MPI_Type_create_hvector(3, 2, 40, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_HVECTOR, "3 2 | 40 | | 1");
    MPI_Type_indexed(2, small, medium, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_INDEXED, "2 1 2 5 6 | | | 1");
    MPI_Type_indexed_c(2, wide_small, wide_medium, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_INDEXED, "| | 2 1 2 5 6 | 1");
    MPI_Type_create_hindexed(2, small, offsets, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_HINDEXED, "2 1 2 | 8 40 | | 1");
    MPI_Type_create_indexed_block_c(2, 1, wide_medium, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_INDEXED_BLOCK, "| | 2 1 5 6 | 1");
    MPI_Type_create_hindexed_block(2, 3, offsets, MPI_INT, &type);
    check_contents(type, MPI_COMBINER_HINDEXED_BLOCK, "2 3 | 8 40 | | 1");
    MPI_Type_create_struct(2, small, offsets, two, &type);
    check_contents(type, MPI_COMBINER_STRUCT, "2 1 2 | 8 40 | | 2");
    MPI_Type_create_struct_c(2, wide_small, wide_medium, two, &type);
    check_contents(type, MPI_COMBINER_STRUCT, "| | 2 1 2 5 6 | 2");
    MPI_Type_create_resized(MPI_INT, -1, 9, &type);
    check_contents(type, MPI_COMBINER_RESIZED, "| -1 9 | | 1");
    char text[100];
    MPI_Type_create_subarray_c(2, wide_medium, wide_small, wide_small, MPI_ORDER_C, MPI_INT, &type);
    sprintf(text, "2 %d | | 5 6 1 2 1 2 | 1", MPI_ORDER_C);
    check_contents(type, MPI_COMBINER_SUBARRAY, text);
    MPI_Type_create_darray_c(2, 1, 1, wide_medium, (int[]){MPI_DISTRIBUTE_CYCLIC}, small, small + 1,
                             MPI_ORDER_C, MPI_INT, &type);
    sprintf(text, "2 1 1 %d 1 2 %d | | 5 | 1", MPI_DISTRIBUTE_CYCLIC, MPI_ORDER_C);
    check_contents(type, MPI_COMBINER_DARRAY, text);
}

static void test_parts_outlive_their_handles(void)
{
    MPI_Datatype inner, outer, decoded;
    MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
    MPI_Type_dup(inner, &outer);
    MPI_Datatype stale = inner;
    MPI_Type_free(&inner);
    CHECK_EQUAL(class_of(MPI_Type_free(&stale)), MPI_ERR_TYPE);
    CHECK_EQUAL(class_of(MPI_Type_get_contents(outer, 0, 0, 0, NULL, NULL, NULL)), MPI_ERR_ARG);
    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &decoded);
    MPI_Type_free(&outer);
    check_contents(decoded, MPI_COMBINER_VECTOR, "2 1 2 | | | 1");
}

static void check_external(MPI_Datatype type, const void *value, const char *bytes, MPI_Aint length)
{
    char packed[40];
    alignas(16) char back[40] = {};
    MPI_Aint size, position = 0;
    MPI_Pack_external_size("external32", 1, type, &size);
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &position);
    CHECK(size == length && position == length && !memcmp(packed, bytes, length));
    MPI_Unpack_external("external32", bytes, length, &(MPI_Aint){}, back, 1, type);
    MPI_Type_get_true_extent(type, &position, &size);
    CHECK(type == MPI_LONG_DOUBLE ? *(long double *)back == *(const long double *)value
                                  : !memcmp(back, value, size));
}

static void test_external32(void)
{
    check_external(MPI_LONG, &(long){-2}, "\xff\xff\xff\xfe", 4);
    check_external(MPI_UNSIGNED_LONG, &(unsigned long){0xfffffffe}, "\xff\xff\xff\xfe", 4);
    check_external(MPI_WCHAR, &(wchar_t){0xac00}, "\xac\0", 2);
    check_external(MPI_LONG_DOUBLE, &(long double){-1.5L - 0x1p-63L},
                   "\xbf\xff\x80\0\0\0\0\0\0\2\0\0\0\0\0\0", 16);
    check_external(MPI_C_FLOAT_COMPLEX, (float[]){1, -2}, "\x3f\x80\0\0\xc0\0\0\0", 8);
    check_external(MPI_LONG_INT, (long[]){-1, 2}, "\xff\xff\xff\xff\0\0\0\2", 8);
    CHECK_EQUAL(class_of(MPI_Pack_external_size("ebcdic", 1, MPI_INT, &(MPI_Aint){})),
                MPI_ERR_UNSUPPORTED_DATAREP);
}

static void test_counts_in_a_status(void)
{
    MPI_Status status;
    MPI_Count wide;
    int count;
    MPI_Status_set_elements_c(&status, MPI_SHORT, 3LL << 31);
    MPI_Get_count(&status, MPI_SHORT, &count);
    MPI_Get_count_c(&status, MPI_SHORT, &wide);
    CHECK(count == MPI_UNDEFINED && wide == 3LL << 31);
    MPI_Status_set_elements(&status, MPI_BYTE, 20);
    MPI_Get_elements_x(&status, MPI_DOUBLE_INT, &wide);
    MPI_Get_elements(&status, MPI_DOUBLE, &count);
    CHECK(wide == 3 && count == MPI_UNDEFINED);
    MPI_Status_set_elements(&status, MPI_DOUBLE_INT, 3);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, 20);
}

static void test_absolute_addresses(void)
{
    static int far = 7;
    int near = 8, packed[2];
    MPI_Aint addresses[2];
    MPI_Get_address(&far, &addresses[0]);
    MPI_Get_address(&near, &addresses[1]);
    CHECK_EQUAL(MPI_Aint_add(addresses[0], MPI_Aint_diff(addresses[1], addresses[0])), &near);
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Pack(MPI_BOTTOM, 1, type, packed, sizeof packed, &(int){}, MPI_COMM_SELF);
    CHECK(packed[0] == 7 && packed[1] == 8);
    MPI_Type_free(&type);
}

/* Each level adds a byte and a gap, on the side that `inner_first` says. */
static void test_deep_nesting(int inner_first)
{
    enum { DEPTH = 50000 };
    static char memory[2 * DEPTH + 1], packed[DEPTH + 1];
    MPI_Datatype type, inner;
    MPI_Type_dup(MPI_CHAR, &type);
    for (int level = 1; level <= DEPTH; level++) {
        inner = type;
        MPI_Datatype types[] = {MPI_BYTE, inner, MPI_BYTE};
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, inner_first ? 2 * level : 2},
                               types + inner_first, &type);
        MPI_Type_free(&inner);
        memory[2 * level] = (char)level;
    }
    MPI_Type_commit(&type);
    MPI_Pack(memory, 1, type, packed, sizeof packed, &(int){}, MPI_COMM_SELF);
    for (int level = 0; level <= DEPTH; level++)
        CHECK_EQUAL(packed[level], (char)level);
    MPI_Type_free(&type);
}

/* Sixty doublings describe more runs than any memory could list. */
static void test_huge_types(void)
{
    MPI_Datatype type, inner;
    MPI_Type_create_resized(MPI_CHAR, 0, 2, &type);
    for (int level = 1; level <= 60; level++) {
        inner = type;
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){1L << level, 0},
                               (MPI_Datatype[]){inner, inner}, &type);
        MPI_Type_free(&inner);
    }
    check_extent(type, 1L << 60, 0, 1L << 61);
    int size;
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, MPI_UNDEFINED);
    CHECK_EQUAL(class_of(MPI_Type_contiguous(5, type, &inner)), MPI_ERR_VALUE_TOO_LARGE);
    CHECK_EQUAL(class_of(MPI_Type_create_resized(type, LONG_MAX, 1, &inner)),
                MPI_ERR_VALUE_TOO_LARGE);
    MPI_Type_commit(&type);
    CHECK_EQUAL(class_of(MPI_Pack(&size, 6, type, &size, 4, &(int){}, MPI_COMM_SELF)),
                MPI_ERR_COUNT);
    MPI_Type_free(&type);
}

static void test_refusals(void)
{
    MPI_Datatype type;
    int data[4] = {}, position = 2;
    const int one[] = {1}, two[] = {2}, negative[] = {-1}, block[] = {MPI_DISTRIBUTE_BLOCK};
    CHECK_EQUAL(class_of(MPI_Type_contiguous(-1, MPI_INT, &type)), MPI_ERR_COUNT);
    CHECK_EQUAL(class_of(MPI_Type_indexed(1, negative, one, MPI_INT, &type)), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Type_create_struct(1, one, (MPI_Aint[]){0},
                                                (MPI_Datatype[]){MPI_DATATYPE_NULL}, &type)),
                MPI_ERR_TYPE);
    CHECK_EQUAL(class_of(MPI_Type_create_subarray(1, two, two, one, MPI_ORDER_C, MPI_INT, &type)),
                MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Type_create_darray(1, 0, 1, two, block, one, one, MPI_ORDER_C, MPI_INT,
                                                &type)),
                MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Pack(data, 1, MPI_INT, data + 2, 5, &position, MPI_COMM_SELF)),
                MPI_ERR_TRUNCATE);
    CHECK_EQUAL(class_of(MPI_Unpack(data, 5, &position, data + 2, 1, MPI_INT, MPI_COMM_SELF)),
                MPI_ERR_TRUNCATE);
    CHECK_EQUAL(class_of(MPI_Pack(NULL, 1, MPI_INT, data, 16, &position, MPI_COMM_SELF)),
                MPI_ERR_BUFFER);
    MPI_Type_contiguous(2, MPI_INT, &type);
    CHECK_EQUAL(class_of(MPI_Pack(data, 1, type, data, 16, &position, MPI_COMM_SELF)),
                MPI_ERR_TYPE);
    CHECK_EQUAL(position, 2);
    MPI_Pack_size(3, type, MPI_COMM_SELF, &position);
    CHECK_EQUAL(position, 24);
    MPI_Type_free(&type);
}

static void test_markers(void)
{
#ifdef MPI_LB
    MPI_Datatype type;
    MPI_Aint lb, ub, extent;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6},
                    (MPI_Datatype[]){MPI_LB, MPI_DOUBLE, MPI_UB}, &type);
    MPI_Type_lb(type, &lb);
    MPI_Type_ub(type, &ub);
    MPI_Type_extent(type, &extent);
    CHECK(lb == -3 && ub == 6 && extent == 9);
    MPI_Type_free(&type);
#endif
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    test_predefined();
    test_decoding();
    test_parts_outlive_their_handles();
    test_external32();
    test_counts_in_a_status();
    test_absolute_addresses();
    test_deep_nesting(0);
    test_deep_nesting(1);
    test_huge_types();
    test_refusals();
    test_markers();
    MPI_Finalize();
    return 0;
}
