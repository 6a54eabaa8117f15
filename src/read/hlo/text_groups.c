/* The spellings of replica_groups and of shardings. */
#include "base/strings.h"
#include "read/hlo/named_mesh.h"
#include "read/hlo/text_fields.h"

/* "{{0,2},{1,3}}" */
static rft_replica_groups scan_listed(rft_scanner *s, rft_arena *arena) {
    rft_replica_groups groups = {0};
    rft_scan_expect(s, '{');
    while (rft_scan_item(s, '}')) {
        size_t before = s->ints.count;
        rft_scan_expect(s, '{');
        while (rft_scan_item(s, '}'))
            RFT_PUSH(s->text.arena, s->ints, rft_scan_integer(s));
        groups.size = (int64_t)(s->ints.count - before);
        groups.count = (groups.count + 1) & INT32_MAX;
    }
    groups.ids = rft_scan_keep_ints(s, arena);
    return groups;
}

/* "[2,4]T(1,0)" */
static rft_iota scan_iota(rft_scanner *s, rft_arena *arena) {
    rft_iota iota = {.dims = rft_scan_list(s, arena, '[', ']')};
    if (rft_scan_byte(s, 0) == 'T' && rft_scan_take(s, 'T'))
        iota.permutation = rft_scan_list(s, arena, '(', ')');
    return iota;
}

/* "[4,2]<=[2,4]T(1,0)" */
static rft_replica_groups scan_counted(rft_scanner *s, rft_arena *arena) {
    rft_ints sizes = rft_scan_list(s, arena, '[', ']');
    rft_scan_expect(s, '<');
    rft_scan_expect(s, '=');
    rft_iota grouping = scan_iota(s, arena);
    if (sizes.count != 2)
        return (rft_replica_groups){0};
    return (rft_replica_groups){sizes.items[0] & INT32_MAX, sizes.items[1] & INT32_MAX,
                                .grouping = grouping};
}

static rft_slice scan_axis_name(rft_scanner *s) {
    if (rft_scan_peek(s) == '"')
        return rft_scan_string(s);
    if (!rft_scan_take(s, '\''))
        return rft_scan_word(s);
    s->text.length = 0;
    for (int c; (c = rft_scan_byte(s, 0)) != '\'' && c >= ' '; s->source->at++)
        rft_put_char(&s->text, (char)c);
    rft_scan_expect(s, '\'');
    return rft_buffer_slice(&s->text);
}

typedef struct {
    rft_strings names;
    rft_named_mesh layout;
} mesh;

/* "['x'=2,'y'=4], device_ids=(7,6,5,4,3,2,1,0)", where the ids may be an iota or left out. */
static mesh scan_mesh(rft_scanner *s, rft_arena *arena) {
    mesh m = {0};
    rft_scan_expect(s, '[');
    while (rft_scan_item(s, ']')) {
        rft_strings_add(s->text.arena, &m.names, scan_axis_name(s));
        rft_scan_expect(s, '=');
        RFT_PUSH(s->text.arena, s->ints, rft_scan_integer(s));
    }
    m.layout.sizes = rft_scan_keep_ints(s, arena);
    if (rft_scan_take(s, ',') && rft_scan_peek(s) == 'd') {
        rft_scan_assignment(s);
        rft_scan_expect(s, '(');
        if (rft_scan_peek(s) == '[')
            m.layout.numbering = scan_iota(s, arena);
        else
            m.layout.ids = rft_scan_integers(s, arena);
        rft_scan_expect(s, ')');
    }
    return m;
}

/* "{'x','y':(1)2}". A question mark lets the compiler add more. */
static void scan_parts(rft_scanner *s, mesh *m) {
    rft_scan_expect(s, '{');
    while (rft_scan_item(s, '}')) {
        if (rft_scan_take(s, '?'))
            continue;
        rft_mesh_part part = {.axis = rft_strings_find(&m->names, scan_axis_name(s))};
        if (rft_scan_take(s, ':')) {
            rft_scan_expect(s, '(');
            part.pre_size = rft_scan_integer(s);
            rft_scan_expect(s, ')');
            part.size = rft_scan_integer(s);
        }
        RFT_PUSH(s->text.arena, m->layout.parts, part);
    }
}

static rft_replica_groups scan_mesh_groups(rft_scanner *s, rft_arena *arena) {
    mesh m = scan_mesh(s, arena);
    scan_parts(s, &m);
    return rft_groups_of_named_mesh(arena, &m.layout);
}

/* "['x'=2,'y'=4], [{'y'}, {}]" or "[], replicated" */
static const rft_sharding *scan_named_sharding(rft_scanner *s, rft_arena *arena) {
    mesh m = scan_mesh(s, arena);
    rft_scan_take(s, ',');
    if (!rft_scan_take(s, '['))
        return rft_slice_is(rft_scan_word(s), "replicated") ? RFT_NEW(arena, rft_sharding, 1)
                                                            : NULL;
    while (rft_scan_item(s, ']')) {
        scan_parts(s, &m);
        RFT_PUSH(s->text.arena, m.layout.ends, m.layout.parts.count);
    }
    return s->problem ? NULL : rft_sharding_of_named_mesh(arena, &m.layout);
}

rft_replica_groups rft_scan_groups(rft_scanner *s, rft_arena *arena) {
    if (rft_scan_peek(s) == '{')
        return scan_listed(s, arena);
    if (rft_scan_peek(s) == '[')
        return scan_counted(s, arena);
    if (rft_slice_is(rft_scan_word(s), "mesh"))
        return scan_mesh_groups(s, arena);
    rft_scan_skip(s, RFT_UNTIL_LINE_END);
    return (rft_replica_groups){0};
}

/* "{replicated}", "{devices=[2,1,4]<=[4,2]T(1,0) last_tile_dim_replicate}", "{devices=[2]1,0}" or,
 * as JAX 0.12 writes, "{mesh[...], ...}" */
const rft_sharding *rft_scan_sharding(rft_scanner *s, rft_arena *arena) {
    const char *text = rft_copy_slice(s->text.arena, rft_scan_verbatim(s));
    if (rft_starts_with(text, "{replicated"))
        return RFT_NEW(arena, rft_sharding, 1);
    bool is_named = rft_starts_with(text, "{mesh[");
    if ((!is_named && !rft_starts_with(text, "{devices=")) ||
        rft_contains(text, is_named ? "manual=" : "manual") || rft_contains(text, "unreduced="))
        return NULL;
    text += strlen(is_named ? "{mesh" : "{devices=");
    rft_scanner inner =
        rft_scanner_of(s->text.arena, rft_source_of_memory(s->text.arena, "", text, strlen(text)));
    if (is_named)
        return scan_named_sharding(&inner, arena);
    rft_sharding *sharding = RFT_NEW(arena, rft_sharding, 1);
    sharding->tiles = rft_scan_list(&inner, arena, '[', ']');
    if (rft_scan_take(&inner, '<') && rft_scan_take(&inner, '='))
        sharding->devices.grouping = scan_iota(&inner, arena);
    else
        sharding->devices.ids = rft_scan_integers(&inner, arena);
    return !inner.problem && rft_sharding_finish(sharding) ? sharding : NULL;
}
