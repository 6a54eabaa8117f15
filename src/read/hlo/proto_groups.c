#include "read/hlo/proto_groups.h"

#include "read/hlo/named_mesh.h"
#include "read/hlo/proto_fields.h"

static void add_listed_group(rft_arena *arena, const rft_field *group, rft_replica_groups *groups) {
    enum { IDS = 1 };
    size_t before = groups->ids.count;
    rft_append_member_ints(arena, &groups->ids, group, IDS);
    groups->size = (int64_t)(groups->ids.count - before);
    groups->count = (groups->count + 1) & INT32_MAX;
}

static void read_iota(rft_arena *arena, const rft_field *iota, rft_replica_groups *groups) {
    enum { GROUPS = 1, DEVICES_PER_GROUP = 2, DIMS = 3, PERMUTATION = 4 };
    *groups = (rft_replica_groups){
        .count = (int64_t)(rft_field_member(iota, GROUPS).value & INT32_MAX),
        .size = (int64_t)(rft_field_member(iota, DEVICES_PER_GROUP).value & INT32_MAX)};
    rft_append_member_ints(arena, &groups->grouping.dims, iota, DIMS);
    rft_append_member_ints(arena, &groups->grouping.permutation, iota, PERMUTATION);
}

static void read_device_list(rft_arena *arena, const rft_field *list, rft_replica_groups *groups) {
    enum { GROUP = 1, IOTA = 2 };
    rft_field iota = rft_field_member(list, IOTA);
    rft_wire wire = rft_field_message(list);
    if (iota.data)
        read_iota(arena, &iota, groups);
    for (rft_field group; !iota.data && rft_wire_next(&wire, &group);)
        if (group.number == GROUP)
            add_listed_group(arena, &group, groups);
}

static rft_named_mesh read_mesh(rft_arena *arena, rft_field message) {
    enum { AXES = 1, DEVICE_IDS = 2, NUMBERING = 3, SIZE = 2, DIMS = 1, PERMUTATION = 2 };
    RFT_VECTOR(int64_t) sizes = {0};
    rft_wire wire = rft_field_message(&message);
    for (rft_field axis; rft_wire_next(&wire, &axis);)
        if (axis.number == AXES)
            RFT_PUSH(arena, sizes, (int64_t)rft_field_member(&axis, SIZE).value);
    rft_named_mesh mesh = {.sizes = {sizes.items, sizes.count}};
    rft_append_member_ints(arena, &mesh.ids, &message, DEVICE_IDS);
    rft_field numbering = rft_field_member(&message, NUMBERING);
    rft_append_member_ints(arena, &mesh.numbering.dims, &numbering, DIMS);
    rft_append_member_ints(arena, &mesh.numbering.permutation, &numbering, PERMUTATION);
    return mesh;
}

/* From the members of `message` with that number. */
static void read_parts(rft_arena *arena, const rft_field *message, uint32_t number,
                       rft_named_mesh *mesh) {
    enum { AXIS_INDEX = 1, SUB_AXIS = 2, PRE_SIZE = 1, SIZE = 2 };
    rft_wire wire = rft_field_message(message);
    for (rft_field axis; rft_wire_next(&wire, &axis);) {
        if (axis.number != number)
            continue;
        rft_field part = rft_field_member(&axis, SUB_AXIS);
        RFT_PUSH(arena, mesh->parts,
                 (rft_mesh_part){(int64_t)rft_field_member(&axis, AXIS_INDEX).value,
                                 (int64_t)rft_field_member(&part, PRE_SIZE).value,
                                 (int64_t)rft_field_member(&part, SIZE).value});
    }
}

static rft_replica_groups read_mesh_groups(rft_arena *arena, const rft_field *message) {
    enum { MESH = 1, AXES = 2 };
    rft_named_mesh mesh = read_mesh(arena, rft_field_member(message, MESH));
    read_parts(arena, message, AXES, &mesh);
    return rft_groups_of_named_mesh(arena, &mesh);
}

void rft_read_groups(rft_arena *arena, const rft_field *field, rft_replica_groups *groups) {
    enum { LISTED_GROUP = 49, DEVICE_LIST = 87, IOTA_GROUPS = 92, MESH_GROUPS = 93 };
    if (field->number == LISTED_GROUP)
        add_listed_group(arena, field, groups);
    else if (field->number == DEVICE_LIST)
        read_device_list(arena, field, groups);
    else if (field->number == IOTA_GROUPS)
        read_iota(arena, field, groups);
    else if (field->number == MESH_GROUPS)
        *groups = read_mesh_groups(arena, field);
}

void rft_read_pair(rft_arena *arena, const rft_field *message, rft_replica_groups *pairs) {
    enum { SOURCE = 1, TARGET = 2 };
    for (uint32_t end = SOURCE; end <= TARGET; end++) {
        /* A device 0 is left out, as every zero is. */
        rft_field id = {.wire_type = RFT_WIRE_VARINT,
                        .value = rft_field_member(message, end).value};
        rft_append_ints(arena, &pairs->ids, &id);
    }
    pairs->size = 2;
    pairs->count = (pairs->count + 1) & INT32_MAX;
}

static const rft_sharding *read_named_sharding(rft_arena *arena, const rft_field *message) {
    enum { MESH = 2, DIMENSIONS = 3, UNREDUCED_AXES = 5, MANUAL_AXES = 7, AXES = 1 };
    rft_named_mesh mesh = read_mesh(arena, rft_field_member(message, MESH));
    bool is_on_one_device = !mesh.sizes.count && mesh.ids.count;
    if (is_on_one_device || rft_field_member(message, UNREDUCED_AXES).data ||
        rft_field_member(message, MANUAL_AXES).data)
        return NULL;
    rft_wire wire = rft_field_message(message);
    for (rft_field dimension; rft_wire_next(&wire, &dimension);) {
        if (dimension.number != DIMENSIONS)
            continue;
        read_parts(arena, &dimension, AXES, &mesh);
        RFT_PUSH(arena, mesh.ends, mesh.parts.count);
    }
    return rft_sharding_of_named_mesh(arena, &mesh);
}

const rft_sharding *rft_read_sharding(rft_arena *arena, const rft_field *message) {
    enum { TYPE = 1, TILES = 3, IDS = 4, SUBGROUPS = 8, IOTA_DIMS = 9, IOTA_PERMUTATION = 10 };
    enum { NAMED = 14 };
    enum { REPLICATED = 0, TILED = 3 };
    rft_field named = rft_field_member(message, NAMED);
    if (named.data)
        return read_named_sharding(arena, &named);
    uint64_t type = rft_field_member(message, TYPE).value;
    if ((type != REPLICATED && type != TILED) || rft_field_member(message, SUBGROUPS).value)
        return NULL;
    rft_sharding *sharding = RFT_NEW(arena, rft_sharding, 1);
    rft_append_member_ints(arena, &sharding->tiles, message, TILES);
    rft_append_member_ints(arena, &sharding->devices.ids, message, IDS);
    rft_append_member_ints(arena, &sharding->devices.grouping.dims, message, IOTA_DIMS);
    rft_append_member_ints(arena, &sharding->devices.grouping.permutation, message,
                           IOTA_PERMUTATION);
    return rft_sharding_finish(sharding) ? sharding : NULL;
}
