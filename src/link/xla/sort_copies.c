/* The CPU copies a sort's operands and then sorts them in place, all under the sort's name. Any
 * other op of the same computation shows how often it ran; failing that, the graph does. */
#include "link/xla/xla.h"

/* An operand needs a copy unless it is a temporary that dies here. */
static size_t expected_sort_events(const rft_instruction *sort) {
    size_t events = 1;
    RFT_EACH (operand, sort->operands) {
        const rft_instruction *value = *operand;
        while (value->opcode == RFT_OP_BITCAST && value->users.count == 1 && value->operands.count)
            value = rft_operand(value, 0);
        events += value->users.count > 1 || rft_opcode_is_free(value->opcode);
    }
    return events;
}

void rft_merge_sort_copies(rft_arena *arena, rft_trace *trace) {
    bool has_sort = false;
    RFT_EACH (op, trace->ops)
        has_sort |= op->instruction && op->instruction->opcode == RFT_OP_SORT;
    if (!has_sort)
        return;
    size_t *events = RFT_NEW(arena, size_t, trace->ops.count),
           *per_execution = RFT_NEW(arena, size_t, trace->ops.count);
    rft_map sibling = {0}, seen = {0};
    RFT_EACH_OF_MANY (event, trace->events)
        if (event->op != RFT_NONE &&
            trace->devices.items[rft_event_device(trace, event)].clues.vendor == RFT_CPU)
            events[event->op]++;
    for (uint32_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        if (events[i] && op->instruction && op->instruction->opcode != RFT_OP_SORT)
            *rft_map_slot(arena, &sibling,
                          rft_key_pair(op->program, op->instruction->parent->index)) = i;
    }
    for (size_t i = 0; i < trace->ops.count; i++) {
        const rft_op *op = &trace->ops.items[i];
        if (!events[i] || !op->instruction || op->instruction->opcode != RFT_OP_SORT)
            continue;
        uint32_t other =
            rft_map_get(&sibling, rft_key_pair(op->program, op->instruction->parent->index));
        per_execution[i] = other != RFT_NONE && events[i] % events[other] == 0
                               ? events[i] / events[other]
                               : expected_sort_events(op->instruction);
    }
    RFT_EACH_OF_MANY (event, trace->events) {
        if (event->op == RFT_NONE || per_execution[event->op] < 2)
            continue;
        /* A new slot holds RFT_NONE, which steps to 0. */
        uint32_t *count =
            rft_map_slot(arena, &seen, rft_key_pair(rft_event_device(trace, event), event->op));
        event->starts_execution = ++*count % per_execution[event->op] == 0;
    }
}
