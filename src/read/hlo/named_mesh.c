#include "read/hlo/named_mesh.h"

static rft_replica_groups groups_along(rft_arena *arena, const rft_named_mesh *mesh, size_t parts) {
    rft_replica_groups groups = rft_groups_of_mesh(arena, mesh->sizes, mesh->parts.items, parts);
    groups.numbering = mesh->numbering;
    groups.ids = mesh->ids;
    return groups;
}

rft_replica_groups rft_groups_of_named_mesh(rft_arena *arena, const rft_named_mesh *mesh) {
    return groups_along(arena, mesh, mesh->parts.count);
}

/* Groups have their members' axes last, and tiles have them first. */
static rft_ints with_members_first(rft_arena *arena, const rft_replica_groups *groups) {
    rft_ints order = groups->grouping.permutation;
    size_t others = 0;
    for (int64_t count = 1; count < groups->count && others < order.count; others++)
        count *= groups->grouping.dims.items[order.items[others]];
    int64_t *turned = RFT_NEW(arena, int64_t, order.count);
    for (size_t i = 0; i < order.count; i++)
        turned[i] = order.items[(others + i) % order.count];
    return (rft_ints){turned, order.count};
}

const rft_sharding *rft_sharding_of_named_mesh(rft_arena *arena, const rft_named_mesh *mesh) {
    rft_sharding *sharding = RFT_NEW(arena, rft_sharding, 1);
    RFT_VECTOR(int64_t) tiles = {0};
    rft_replica_groups groups = groups_along(arena, mesh, 0);
    RFT_EACH (end, mesh->ends) {
        int64_t before = groups.size;
        groups = groups_along(arena, mesh, *end);
        if (!before || !groups.size)
            return NULL;
        RFT_PUSH(arena, tiles, groups.size / before);
    }
    if (groups.size <= 1)
        return sharding;
    if (groups.count > 1)
        RFT_PUSH(arena, tiles, groups.count);
    groups.grouping.permutation = with_members_first(arena, &groups);
    *sharding = (rft_sharding){{tiles.items, tiles.count}, groups};
    return rft_sharding_finish(sharding) ? sharding : NULL;
}
