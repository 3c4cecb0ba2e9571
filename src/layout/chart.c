/* Charts, and the kernel that gathers and scatters by them. */
#include "layout/chart.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "memory/gpu.h"

enum { WORD = sizeof(uint64_t), RECORD_WORDS = 3 };

Chart layout_chart(Layout *layout)
{
    Layout *first = layout_list(layout);
    Chart chart = {};
    for (const Layout *each = first; each; each = each->next)
        chart.length += (each->part_count + 1) * RECORD_WORDS * WORD;
    uint64_t *word = chart.words = allocate(chart.length);
    uint64_t *places = allocate((layout_number(layout) + 1) * WORD);
    for (const Layout *each = first; each; each = each->next) {
        chart.root = places[layout_number(each)] = (uint64_t)(word - chart.words) * WORD;
        chart.bits |= *word++ = each->size;
        chart.bits |= *word++ = (uint64_t)each->extent;
        *word++ = each->part_count;
        for (uint64_t part = 0; part < each->part_count; part++) {
            const Layout *child = part_child(each, part);
            chart.bits |= *word++ = each->parts[part].start;
            chart.bits |= *word++ = (uint64_t)each->parts[part].displacement;
            *word++ = child ? places[layout_number(child)] - chart.root : 0;
        }
    }
    free(places);
    layout_unlist(first);
    return chart;
}

/* The descent is that of cursor.c, and the search that of part_holding. */
static const char kernel[] = PTX_HEADER
    ".visible .entry kernel(.param .u64 root, .param .u64 base, .param .u64 offset,\n"
    "    .param .u64 packed, .param .u64 length, .param .u64 width, .param .u64 unpacking) {\n"
    ".reg .b64 %root, %base, %offset, %packed, %length, %width, %unpacking;\n"
    ".reg .b64 %node, %place, %left, %size, %extent, %count, %elements;\n"
    ".reg .b64 %part, %half, %probe, %start, %word, %to, %from, %low, %high;\n"
    ".reg .pred %so, %scatters;\n" PTX_FIND_THREAD
    "ld.param.u64 %root, [root]; ld.param.u64 %base, [base]; ld.param.u64 %offset, [offset];\n"
    "ld.param.u64 %packed, [packed]; ld.param.u64 %length, [length];\n"
    "ld.param.u64 %width, [width]; ld.param.u64 %unpacking, [unpacking];\n"
    "setp.ne.u64 %scatters, %unpacking, 0;\n"
    "mul.lo.u64 %at, %at, %width; mul.lo.u64 %step, %step, %width;\n"
    "NEXT:\n"
    "setp.ge.u64 %so, %at, %length; @%so ret;\n"
    "mov.u64 %node, %root; mov.u64 %place, %base; add.u64 %left, %offset, %at;\n"
    "DESCEND:\n"
    "ld.global.u64 %size, [%node]; ld.global.u64 %extent, [%node+8];\n"
    "ld.global.u64 %count, [%node+16]; add.u64 %part, %node, 24;\n"
    "setp.lt.u64 %so, %left, %size; @%so bra SEARCH;\n"
    "div.u64 %elements, %left, %size; mad.lo.u64 %place, %elements, %extent, %place;\n"
    "mul.lo.u64 %word, %elements, %size; sub.u64 %left, %left, %word;\n"
    "SEARCH:\n"
    "setp.le.u64 %so, %count, 1; @%so bra FOUND;\n"
    "shr.u64 %half, %count, 1; sub.u64 %count, %count, %half;\n"
    "mad.lo.u64 %probe, %half, 24, %part; ld.global.u64 %start, [%probe];\n"
    "setp.le.u64 %so, %start, %left; @%so mov.u64 %part, %probe;\n"
    "bra SEARCH;\n"
    "FOUND:\n"
    "ld.global.u64 %start, [%part]; sub.u64 %left, %left, %start;\n"
    "ld.global.u64 %word, [%part+8]; add.u64 %place, %place, %word;\n"
    "ld.global.u64 %word, [%part+16]; add.u64 %node, %node, %word;\n"
    "setp.ne.u64 %so, %word, 0; @%so bra DESCEND;\n"
    "add.u64 %place, %place, %left; add.u64 %word, %packed, %at;\n"
    "selp.b64 %to, %place, %word, %scatters; selp.b64 %from, %word, %place, %scatters;\n"
    "setp.eq.u64 %so, %width, 16;\n"
    "@%so ld.global.v2.u64 {%low, %high}, [%from]; @%so st.global.v2.u64 [%to], {%low, %high};\n"
    "setp.eq.u64 %so, %width, 8; @%so ld.global.u64 %low, [%from]; @%so st.global.u64 [%to], "
    "%low;\n"
    "setp.eq.u64 %so, %width, 4; @%so ld.global.u32 %low, [%from]; @%so st.global.u32 [%to], "
    "%low;\n"
    "setp.eq.u64 %so, %width, 2; @%so ld.global.u16 %low, [%from]; @%so st.global.u16 [%to], "
    "%low;\n"
    "setp.eq.u64 %so, %width, 1; @%so ld.global.u8 %low, [%from]; @%so st.global.u8 [%to], %low;\n"
    "add.u64 %at, %at, %step; bra NEXT;\n"
    "}\n";

char *chart_kernel(unsigned variant)
{
    (void)variant;
    return copy_text(kernel);
}
