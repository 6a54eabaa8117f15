/* Corrects the times of events that cover more than their own work. */
#include "link/xla/xla.h"

/* An op has ended by the time that one of its users starts. */
void rft_trim_to_users(rft_strand *strand, void *context) {
    const rft_trace *trace = context;
    rft_events events = strand->events;
    rft_map latest = {0}; /* event, by device and instruction */
    for (size_t i = 0; i < events.count; i++) {
        const rft_event *event = &events.items[i];
        RFT_REACH(event);
        const rft_op *op = event->op == RFT_NONE ? NULL : &trace->ops.items[event->op];
        if (!op || !op->instruction)
            continue;
        uint64_t scope = rft_hash_mix(rft_key_pair(rft_event_device(trace, event), op->program));
        RFT_EACH (operand, op->instruction->operands) {
            const rft_instruction *producer = *operand;
            while (rft_opcode_is_free(producer->opcode) && producer->operands.count == 1)
                producer = producer->operands.items[0];
            uint32_t index = rft_map_get(&latest, scope + producer->index);
            rft_event *earlier = index == RFT_NONE ? NULL : &events.items[index];
            if (earlier && rft_event_end_ps(earlier) > event->start_ps)
                earlier->time_ps = earlier->duration_ps = event->start_ps - earlier->start_ps;
        }
        *rft_map_slot(strand->arena, &latest, scope + op->instruction->index) = (uint32_t)i;
    }
}

void rft_charge_containers(rft_strand *strand, void *context) {
    typedef struct {
        RFT_VECTOR(rft_event *) open;
        int64_t covered_ps; /* all before this is charged to something */
    } sweep;
    const rft_trace *trace = context;
    rft_events events = strand->events;
    sweep *sweeps = RFT_NEW(strand->arena, sweep, trace->devices.count);
    for (size_t device = 0; device < trace->devices.count; device++)
        sweeps[device].covered_ps = INT64_MIN;
    /* One more round for each device closes what is still open. */
    for (size_t i = 0; i < events.count + trace->devices.count; i++) {
        rft_event *event = i < events.count ? &events.items[i] : NULL;
        sweep *s = &sweeps[event ? rft_event_device(trace, event) : i - events.count];
        int64_t now_ps = event ? event->start_ps : INT64_MAX;
        while (s->open.count && s->covered_ps < now_ps) {
            rft_event *inner = RFT_LAST(s->open);
            int64_t until_ps = rft_event_end_ps(inner) < now_ps ? rft_event_end_ps(inner) : now_ps;
            if (until_ps > s->covered_ps) {
                inner->time_ps += until_ps - s->covered_ps;
                s->covered_ps = until_ps;
            }
            s->open.count -= rft_event_end_ps(inner) <= now_ps;
        }
        if (!event)
            continue;
        RFT_REACH(event);
        bool contains = event->activity == RFT_CONTAINING;
        int64_t covers_ps = contains ? now_ps : rft_event_end_ps(event);
        s->covered_ps = covers_ps > s->covered_ps ? covers_ps : s->covered_ps;
        if (contains) {
            event->time_ps = 0;
            RFT_PUSH(strand->arena, s->open, event);
        }
    }
}
