#include "analysis/trace/slow_ops.h"

typedef struct {
    double time_ps;
    int64_t min_ps, max_ps;
} op_spread;

typedef struct {
    uint32_t op, rank;
    double time_ps;
} rank_time;

typedef RFT_VECTOR(rank_time) rank_times;

static rank_times add_up(const rft_context *context, const uint32_t *rank_of_device,
                         op_spread *ops) {
    rank_times times = {0};
    rft_id_index index_by_key = {0};
    RFT_EACH_OF_MANY (event, context->events) {
        uint32_t rank = rank_of_device[rft_event_device(context->trace, event)];
        if (event->activity == RFT_COMMUNICATING || event->is_outside || rank == RFT_NONE)
            continue;
        uint32_t *index =
            rft_id_slot(context->arena, &index_by_key, rft_op_on_device(context->trace, event));
        if (*index == RFT_NONE) {
            *index = (uint32_t)times.count;
            RFT_PUSH(context->arena, times, (rank_time){.op = event->op, .rank = rank});
        }
        times.items[*index].time_ps += (double)event->time_ps;
        op_spread *op = &ops[event->op];
        /* An op's helpers, such as the fill before a scatter, would pass for its fastest run. */
        if (event->kernel == context->ops[event->op].main_kernel) {
            op->min_ps = !op->max_ps || event->time_ps < op->min_ps ? event->time_ps : op->min_ps;
            op->max_ps = event->time_ps > op->max_ps ? event->time_ps : op->max_ps;
        }
        op->time_ps += (double)event->time_ps;
    }
    return times;
}

void rft_name_slow_ops(const rft_context *context, rft_table *ranks, const uint32_t *devices) {
    const rft_trace *trace = context->trace;
    if (ranks->row_count < 2)
        return;
    uint32_t *rank_of_device = RFT_NEW(context->arena, uint32_t, trace->devices.count);
    for (size_t i = 0; i < trace->devices.count; i++)
        rank_of_device[i] = RFT_NONE;
    for (uint32_t rank = 0; rank < ranks->row_count; rank++)
        rank_of_device[devices[rank]] = rank;
    op_spread *ops = RFT_NEW(context->arena, op_spread, trace->ops.count);
    double *most_ps = RFT_NEW(context->arena, double, ranks->row_count);
    rank_times times = add_up(context, rank_of_device, ops);
    RFT_EACH (own, times) {
        const op_spread *all = &ops[own->op];
        double excess_ps =
            own->time_ps - (all->time_ps - own->time_ps) / (double)(ranks->row_count - 1);
        if (excess_ps <= most_ps[own->rank])
            continue;
        most_ps[own->rank] = excess_ps;
        rft_row row = {ranks, own->rank};
        const rft_op *op = &trace->ops.items[own->op];
        rft_set_text(row, "slow_op", op->name);
        rft_set_text(row, "slow_op_source", rft_position_text(context->arena, op->origin.source));
        rft_set_number(row, "slow_op_excess_s", excess_ps / RFT_PS_PER_S);
        rft_set_number(row, "slow_op_min_s", rft_seconds(all->min_ps));
        rft_set_number(row, "slow_op_max_s", rft_seconds(all->max_ps));
    }
}
