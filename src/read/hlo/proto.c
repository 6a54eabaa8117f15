#include "read/hlo/proto.h"

#include "read/hlo/backend_config.h"
#include "read/hlo/proto_fields.h"
#include "read/hlo/proto_groups.h"

enum { LARGEST_KEPT_LITERAL_BYTES = 64 };

typedef struct {
    rft_module *module;
    rft_arena *scratch;
    rft_map computation_by_id;
    rft_map instruction_by_id; /* by computation and the id's low half, which every version keeps */
    rft_buffer config;
    rft_wire_walk unsearched; /* the part of the module that may hold further payloads */
    RFT_VECTOR(rft_wire_walk) payloads;
    RFT_VECTOR(const rft_sharding *) argument_shardings;
    const char *problem;
} reader;

static rft_instruction *find_instruction(const reader *r, const rft_computation *computation,
                                         uint64_t id) {
    uint32_t index =
        rft_map_get(&r->instruction_by_id, rft_key_pair(computation->index, (uint32_t)id));
    return index == RFT_NONE ? NULL : r->module->instructions.items[index];
}

static rft_computation *find_computation(const reader *r, uint64_t id) {
    uint32_t index = rft_map_get(&r->computation_by_id, id);
    return index == RFT_NONE ? NULL : r->module->computations.items[index];
}

static void link_ids(reader *r, rft_instruction *instruction, rft_ints operands, rft_ints callees) {
    RFT_EACH (id, operands) {
        const rft_instruction *operand = find_instruction(r, instruction->parent, (uint64_t)*id);
        if (operand)
            RFT_PUSH(r->module->arena, instruction->operands, operand);
        else
            r->problem = "an instruction uses one that is not defined before it";
    }
    RFT_EACH (id, callees) {
        const rft_computation *callee = find_computation(r, (uint64_t)*id);
        if (callee)
            RFT_PUSH(r->module->arena, instruction->callees, callee);
        else
            r->problem = "a computation is called before it is defined, or in a cycle";
    }
}

static void note_damage(reader *r, const rft_wire_walk *walk) {
    if (walk->damaged)
        r->problem = "it is cut short or damaged";
}

/* Equal configs may be stored once, at the module's end. */
static void read_shared_config(reader *r, uint64_t id) {
    enum { PAYLOADS = 22 };
    for (rft_field field; rft_walk_next(&r->unsearched, &field);)
        if (field.number == PAYLOADS)
            RFT_PUSH(r->scratch, r->payloads, rft_walk_into(&r->unsearched, &field));
    if (id >= r->payloads.count)
        return;
    rft_wire_walk payload = r->payloads.items[id];
    rft_field config = {.wire_type = RFT_WIRE_BYTES,
                        .value = payload.end_offset - payload.next_offset};
    if (rft_walk_load(&payload, &config))
        rft_put_slice(&r->config, rft_field_text(&config));
}

static void read_payload(reader *r, const rft_field *message) {
    enum { VALUE = 1, ID = 2 };
    rft_wire wire = rft_field_message(message);
    rft_field choice;
    if (!rft_wire_next(&wire, &choice))
        return;
    if (choice.number == VALUE)
        rft_put_slice(&r->config, rft_field_text(&choice));
    else if (choice.number == ID)
        read_shared_config(r, choice.value);
}

static void read_instruction(reader *r, rft_computation *computation, rft_wire_walk walk) {
    enum { NAME = 1, OPCODE = 2, SHAPE = 3, METADATA = 7, LITERAL = 8, PARAMETER_NUMBER = 9 };
    enum { SLICE = 17, EXPONENT_BITS = 18, MANTISSA_BITS = 19, PADDING = 21 };
    enum { TUPLE_INDEX = 13, ID = 35, OPERANDS = 36, CALLEES = 38, CONFIG = 43, PAYLOAD = 99 };
    rft_module *module = r->module;
    rft_instruction *instruction = rft_module_add_instruction(module, computation);
    rft_attributes attributes;
    memset(&attributes, 0, sizeof attributes);
    rft_ints operands = {0}, callees = {0};
    r->config.length = 0;
    for (rft_field field; rft_walk_next(&walk, &field);) {
        if ((field.number == LITERAL && field.value > LARGEST_KEPT_LITERAL_BYTES) ||
            !rft_walk_load(&walk, &field))
            continue;
        switch (field.number) {
        case NAME:
            instruction->name = rft_module_text(module, rft_field_text(&field));
            break;
        case OPCODE:
            instruction->opcode_name = rft_module_text(module, rft_field_text(&field));
            instruction->opcode = rft_opcode_named(rft_field_text(&field));
            break;
        case SHAPE:
            if (!rft_read_shape(module->arena, &field, &instruction->shape))
                r->problem = "a shape is malformed";
            break;
        case METADATA:
            rft_read_metadata(module, &field, instruction);
            break;
        case PARAMETER_NUMBER:
        case TUPLE_INDEX:
            instruction->number = (int64_t)field.value;
            break;
        case ID:
            instruction->id = field.value;
            break;
        case OPERANDS:
        case CALLEES:
            rft_append_ints(r->scratch, field.number == OPERANDS ? &operands : &callees, &field);
            break;
        case CONFIG:
            rft_put_slice(&r->config, rft_field_text(&field));
            break;
        case PAYLOAD:
            read_payload(r, &field);
            break;
        case LITERAL:
        case SLICE:
        case EXPONENT_BITS:
        case MANTISSA_BITS:
        case PADDING:
            instruction->digest = rft_hash_mix(
                instruction->digest ^
                (field.data ? rft_hash_bytes(field.data, (size_t)field.value) : field.value));
            rft_read_attribute(module, &field, &attributes);
            break;
        default:
            rft_read_attribute(module, &field, &attributes);
        }
    }
    note_damage(r, &walk);
    link_ids(r, instruction, operands, callees);
    rft_decode_backend_config(module, instruction, rft_buffer_slice(&r->config), &attributes);
    rft_instruction_set_attributes(module, instruction, &attributes);
    *rft_map_slot(r->scratch, &r->instruction_by_id,
                  rft_key_pair(computation->index, (uint32_t)instruction->id)) = instruction->index;
}

static void read_computation(reader *r, rft_wire_walk walk) {
    enum { NAME = 1, INSTRUCTIONS = 2, ID = 5, ROOT_ID = 6 };
    rft_computation *computation = rft_module_add_computation(r->module);
    uint64_t id = 0, root_id = 0;
    for (rft_field field; !r->problem && rft_walk_next(&walk, &field);) {
        if (field.number == INSTRUCTIONS)
            read_instruction(r, computation, rft_walk_into(&walk, &field));
        else if (field.number == NAME && rft_walk_load(&walk, &field))
            computation->name = rft_module_text(r->module, rft_field_text(&field));
        else if (field.number == ID)
            id = field.value;
        else if (field.number == ROOT_ID)
            root_id = field.value;
    }
    note_damage(r, &walk);
    computation->root = find_instruction(r, computation, root_id);
    *rft_map_slot(r->scratch, &r->computation_by_id, id) = computation->index;
}

static void read_schedule(reader *r, const rft_field *message) {
    enum { KEY = 1, VALUE = 2 };
    rft_wire wire = rft_field_message(message);
    for (rft_field entry; rft_wire_next(&wire, &entry);) {
        rft_computation *computation = find_computation(r, rft_field_member(&entry, KEY).value);
        rft_field sequence = rft_field_member(&entry, VALUE);
        rft_wire members = rft_field_message(&sequence);
        rft_ints ids = {0};
        for (rft_field field; computation && rft_wire_next(&members, &field);)
            rft_append_ints(r->scratch, &ids, &field);
        RFT_EACH (id, ids) {
            const rft_instruction *instruction = find_instruction(r, computation, (uint64_t)*id);
            if (instruction)
                RFT_PUSH(r->module->arena, computation->schedule, instruction);
            r->module->is_scheduled = true;
        }
    }
}

static void read_aliases(rft_module *module, const rft_field *message) {
    enum { OUTPUT_INDEX = 1, PARAMETER = 2 };
    rft_wire wire = rft_field_message(message);
    for (rft_field entry; rft_wire_next(&wire, &entry);) {
        rft_alias alias = {.parameter = (int64_t)rft_field_member(&entry, PARAMETER).value};
        rft_append_member_ints(module->arena, &alias.output, &entry, OUTPUT_INDEX);
        RFT_PUSH(module->arena, module->aliases, alias);
    }
}

static void read_donors(rft_module *module, const rft_field *message) {
    enum { PARAMETER = 1 };
    rft_wire wire = rft_field_message(message);
    for (rft_field entry; rft_wire_next(&wire, &entry);)
        RFT_PUSH(module->arena, module->donors, (int64_t)rft_field_member(&entry, PARAMETER).value);
}

static void read_devices(rft_module *module, const rft_field *message) {
    enum { REPLICAS = 1, PARTITIONS = 2 };
    uint64_t partitions = rft_field_member(message, PARTITIONS).value & INT32_MAX;
    module->partition_count = (int64_t)partitions;
    module->device_count =
        (int64_t)((rft_field_member(message, REPLICAS).value * partitions) & INT32_MAX);
}

/* From JAX 0.12, only the module knows how a partitioned program's arguments are sharded. */
static void shard_arguments(reader *r) {
    RFT_EACH (at, r->module->entry->instructions) {
        rft_instruction *argument = *at;
        if (argument->opcode != RFT_OP_PARAMETER || argument->attributes->sharding ||
            (uint64_t)argument->number >= r->argument_shardings.count)
            continue;
        rft_attributes attributes = *argument->attributes;
        attributes.sharding = r->argument_shardings.items[argument->number];
        rft_instruction_set_attributes(r->module, argument, &attributes);
    }
}

static void read_module(reader *r, rft_wire_walk walk) {
    enum { NAME = 1, COMPUTATIONS = 3, ENTRY_ID = 6, SCHEDULE = 7, ALIASES = 8 };
    enum { ARGUMENT_SHARDINGS = 14, DEVICES = 15, FRAMES = 17, DONORS = 18 };
    uint64_t entry_id = 0;
    r->unsearched = walk;
    for (rft_field field; !r->problem && rft_walk_next(&walk, &field);) {
        if (field.number == COMPUTATIONS)
            read_computation(r, rft_walk_into(&walk, &field));
        else if (field.number == ENTRY_ID)
            entry_id = field.value;
        else if (field.number == NAME && rft_walk_load(&walk, &field))
            r->module->name = rft_module_text(r->module, rft_field_text(&field));
        else if (field.number == SCHEDULE && rft_walk_load(&walk, &field))
            read_schedule(r, &field);
        else if (field.number == FRAMES && rft_walk_load(&walk, &field))
            rft_read_frames(r->module, &field);
        else if (field.number == DEVICES && rft_walk_load(&walk, &field))
            read_devices(r->module, &field);
        else if (field.number == ALIASES && rft_walk_load(&walk, &field))
            read_aliases(r->module, &field);
        else if (field.number == DONORS && rft_walk_load(&walk, &field))
            read_donors(r->module, &field);
        else if (field.number == ARGUMENT_SHARDINGS && rft_walk_load(&walk, &field))
            RFT_PUSH(r->scratch, r->argument_shardings,
                     rft_read_sharding(r->module->arena, &field));
    }
    note_damage(r, &walk);
    r->module->entry = find_computation(r, entry_id);
    if (r->module->entry)
        shard_arguments(r);
}

static reader begin(rft_arena *arena) {
    rft_arena *scratch = rft_arena_new(arena);
    return (reader){
        .module = rft_module_new(arena), .scratch = scratch, .config = {.arena = scratch}};
}

static rft_module *finish(reader *r, const char **problem) {
    rft_arena_free(r->scratch);
    *problem = r->problem ? r->problem : rft_module_finish(r->module);
    return *problem ? NULL : r->module;
}

rft_module *rft_read_hlo_module_proto(rft_arena *arena, rft_wire_walk walk, const char **problem) {
    reader r = begin(arena);
    read_module(&r, walk);
    return finish(&r, problem);
}

rft_module *rft_read_hlo_proto(rft_arena *arena, rft_wire_walk walk, const char **problem) {
    enum { MODULE = 1 };
    reader r = begin(arena);
    for (rft_field field; !r.problem && rft_walk_next(&walk, &field);)
        if (field.number == MODULE)
            read_module(&r, rft_walk_into(&walk, &field));
    note_damage(&r, &walk);
    return finish(&r, problem);
}
