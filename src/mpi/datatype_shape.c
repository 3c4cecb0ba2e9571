/* Turns a recipe into a layout and bounds.
 *
 * Every step is in time and memory proportional to the recipe, never to the number of elements,
 * and all arithmetic is checked. Bounds follow the standard's type map: explicit ones, set by
 * resizing or by a marker, override those of the data in every type built from them.
 */
#include <stdckdint.h>

#include "mpi/datatype_recipe.h"

typedef struct {
    MPI_Count value;
    enum { BOUND_NONE, BOUND_OF_DATA, BOUND_EXPLICIT } strength;
} Bound;

typedef struct {
    const Recipe *recipe;
    Bound lower, upper;
    bool overflowed;
} Shape;

static MPI_Count plus(Shape *shape, MPI_Count a, MPI_Count b)
{
    shape->overflowed |= ckd_add(&a, a, b);
    return a;
}

static MPI_Count times(Shape *shape, MPI_Count a, MPI_Count b)
{
    shape->overflowed |= ckd_mul(&a, a, b);
    return a;
}

static MPI_Count extent_of(Shape *shape)
{
    MPI_Count extent;
    shape->overflowed |= ckd_sub(&extent, shape->upper.value, shape->lower.value);
    return extent;
}

static void offer_bound(Bound *bound, bool is_lower, MPI_Count value, bool explicit, bool has_data)
{
    Bound offer = {value, explicit ? BOUND_EXPLICIT : has_data ? BOUND_OF_DATA : BOUND_NONE};
    bool is_wider = is_lower ? value < bound->value : value > bound->value;
    if (offer.strength > bound->strength ||
        (offer.strength && offer.strength == bound->strength && is_wider))
        *bound = offer;
}

/* Widens the bounds to those of `count` elements of `type` from `displacement`. */
static void bound_block(Shape *shape, MPI_Count displacement, MPI_Count count, const Datatype *type)
{
    if (!count)
        return;
    MPI_Count lb = plus(shape, displacement, type->lb), ub = plus(shape, lb, type->extent);
    MPI_Count last = times(shape, count - 1, type->extent);
    offer_bound(&shape->lower, true, plus(shape, lb, last < 0 ? last : 0), type->explicit_lb,
                type->size);
    offer_bound(&shape->upper, false, plus(shape, ub, last > 0 ? last : 0), type->explicit_ub,
                type->size);
}

static void set_bounds(Shape *shape, MPI_Count lb, MPI_Count extent)
{
    shape->lower = (Bound){lb, BOUND_EXPLICIT};
    shape->upper = (Bound){plus(shape, lb, extent), BOUND_EXPLICIT};
}

static Layout *vector(Shape *shape, MPI_Count count, MPI_Count block, MPI_Count stride)
{
    const Datatype *old = shape->recipe->types[0];
    if (count) {
        bound_block(shape, 0, block, old);
        bound_block(shape, times(shape, count - 1, stride), block, old);
    }
    return layout_strided(count, block, stride, datatype_layout(old), extent_of(shape));
}

static Layout *resized(Shape *shape)
{
    const Recipe *recipe = shape->recipe;
    set_bounds(shape, recipe_value(recipe, 0, 0), recipe_value(recipe, 1, 0));
    return layout_strided(1, 1, 0, datatype_layout(recipe->types[0]), extent_of(shape));
}

/* The indexed types and structs. A single length or type stands for that of every block. */
static Layout *blocks(Shape *shape, MPI_Count unit, MPI_Count alignment)
{
    const Recipe *recipe = shape->recipe;
    MPI_Count count = recipe_value(recipe, 0, 0);
    LayoutBuilder builder = {};
    for (MPI_Count i = 0; i < count; i++) {
        const Datatype *old = recipe->types[recipe->type_count > 1 ? i : 0];
        MPI_Count length = recipe_value(recipe, 1, recipe->arguments[1].length > 1 ? i : 0);
        if (!length)
            continue;
        MPI_Count displacement = times(shape, recipe_value(recipe, 2, i), unit);
        bound_block(shape, displacement, length, old);
        layout_add(&builder, displacement, length, datatype_layout(old));
    }
    MPI_Count excess = extent_of(shape) % alignment;
    if (excess > 0 && shape->upper.strength == BOUND_OF_DATA)
        shape->upper.value = plus(shape, shape->upper.value, alignment - excess);
    return layout_finish(&builder, extent_of(shape));
}

/* Out of `size` indices, blocks of `block` every `period` from `first`; the last may be cut short.
 */
typedef struct {
    MPI_Count size, first, block, period;
} Selection;

static Selection select_subarray(Shape *shape, int dimension)
{
    MPI_Count size = recipe_value(shape->recipe, 1, dimension);
    return (Selection){size, recipe_value(shape->recipe, 3, dimension),
                       recipe_value(shape->recipe, 2, dimension), size};
}

static Selection select_darray(Shape *shape, int dimension)
{
    const Recipe *recipe = shape->recipe;
    MPI_Count size = recipe_value(recipe, 3, dimension);
    MPI_Count distribution = recipe_value(recipe, 4, dimension);
    MPI_Count block = recipe_value(recipe, 5, dimension);
    MPI_Count processes = recipe_value(recipe, 6, dimension);
    MPI_Count rank =
        recipe_value(recipe, 1, 0); /* the grid is in C's order, whatever the array's */
    for (MPI_Count later = recipe_value(recipe, 2, 0) - 1; later > dimension; later--)
        rank /= recipe_value(recipe, 6, later);
    if (distribution == MPI_DISTRIBUTE_NONE)
        block = size;
    else if (block == MPI_DISTRIBUTE_DFLT_DARG && distribution == MPI_DISTRIBUTE_CYCLIC)
        block = 1;
    else if (block == MPI_DISTRIBUTE_DFLT_DARG)
        block = size / processes + (size % processes != 0);
    return (Selection){size, times(shape, rank % processes, block), block,
                       times(shape, processes, block)};
}

/* Adds one dimension around `inner`, whose extent is the step between its indices. */
static Layout *add_dimension(Shape *shape, Selection selection, Layout *inner)
{
    MPI_Count step = inner->extent, extent = times(shape, selection.size, step);
    MPI_Count available = selection.size - selection.first;
    if (shape->overflowed)
        return NULL;
    LayoutBuilder builder = {};
    if (available > 0 && selection.block) {
        MPI_Count whole = available / selection.period, rest = available % selection.period;
        MPI_Count stride = whole ? selection.period * step : 0;
        if (rest >= selection.block) {
            whole++;
            rest = 0;
        }
        Layout *regular = layout_strided(whole, selection.block, stride, inner, 0);
        if (!regular)
            return NULL;
        layout_add(&builder, selection.first * step, 1, regular);
        layout_add(&builder, (selection.size - rest) * step, rest, inner);
        layout_release(regular);
    }
    return layout_finish(&builder, extent);
}

static Layout *array(Shape *shape, int dimensions, Selection (*select)(Shape *, int))
{
    const Recipe *recipe = shape->recipe;
    bool last_is_fastest = recipe_value(recipe, recipe->argument_count - 1, 0) == MPI_ORDER_C;
    Layout *layout = datatype_layout(recipe->types[0]);
    layout_retain(layout);
    for (int i = 0; i < dimensions && layout; i++) {
        Layout *inner = layout;
        layout =
            add_dimension(shape, select(shape, last_is_fastest ? dimensions - 1 - i : i), inner);
        layout_release(inner);
    }
    if (layout)
        set_bounds(shape, 0, layout->extent);
    return layout;
}

static Layout *compile(Shape *shape, MPI_Count alignment)
{
    const Recipe *recipe = shape->recipe;
    switch (recipe->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return vector(shape, 1, recipe_value(recipe, 0, 0), 0);
    case MPI_COMBINER_VECTOR:
        return vector(shape, recipe_value(recipe, 0, 0), recipe_value(recipe, 1, 0),
                      times(shape, recipe_value(recipe, 2, 0), recipe->types[0]->extent));
    case MPI_COMBINER_HVECTOR:
        return vector(shape, recipe_value(recipe, 0, 0), recipe_value(recipe, 1, 0),
                      recipe_value(recipe, 2, 0));
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
        return blocks(shape, recipe->types[0]->extent, 1);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_HINDEXED_BLOCK:
        return blocks(shape, 1, 1);
    case MPI_COMBINER_STRUCT:
        return blocks(shape, 1, alignment);
    case MPI_COMBINER_SUBARRAY:
        return array(shape, (int)recipe_value(recipe, 0, 0), select_subarray);
    case MPI_COMBINER_DARRAY:
        return array(shape, (int)recipe_value(recipe, 2, 0), select_darray);
    case MPI_COMBINER_RESIZED:
        return resized(shape);
    default: /* a duplicate, or a Fortran kind */
        return vector(shape, 1, 1, 0);
    }
}

static uint8_t strictest_alignment(const Recipe *recipe)
{
    uint8_t alignment = 1;
    for (MPI_Count i = 0; i < recipe->type_count; i++) {
        const Datatype *old = recipe->types[i];
        bool is_absent = recipe->combiner == MPI_COMBINER_STRUCT && !recipe_value(recipe, 1, i);
        if (!is_absent && old->size && old->alignment > alignment)
            alignment = old->alignment;
    }
    return alignment;
}

bool datatype_compile_shape(Datatype *type)
{
    Shape shape = {.recipe = type->recipe};
    type->alignment = strictest_alignment(type->recipe);
    const Layout *layout = type->layout = compile(&shape, type->alignment);
    if (!layout || shape.overflowed)
        return false;
    type->size = (MPI_Count)layout->size;
    type->lb = shape.lower.value;
    type->extent = layout->extent;
    type->explicit_lb = shape.lower.strength == BOUND_EXPLICIT;
    type->explicit_ub = shape.upper.strength == BOUND_EXPLICIT;
    type->true_lb = layout->true_lb;
    type->true_extent = layout->true_ub - layout->true_lb;
    return true;
}
