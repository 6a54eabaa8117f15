/* Groups and shardings that are written as a mesh and some of its axes, in text or in a proto. */
#pragma once

#include "model/hlo.h"

typedef struct {
    rft_ints sizes, ids;
    rft_iota numbering;
    RFT_VECTOR(rft_mesh_part) parts; /* that are named after it */
    RFT_VECTOR(size_t) ends; /* of a sharding: where the parts of each of the array's axes end */
} rft_named_mesh;

rft_replica_groups rft_groups_of_named_mesh(rft_arena *arena, const rft_named_mesh *mesh);

/* NULL if the parts don't fit. */
const rft_sharding *rft_sharding_of_named_mesh(rft_arena *arena, const rft_named_mesh *mesh);
