/* The five tables of TraceLens' GPU-event and GEMM analysis. */
#include <math.h>

#include "cost/tiling.h"
#include "tracelens/jax_view.h"
#include "tracelens/sheet_literal.h"

/* A row for each name, with the count and the time of the kernels given to it. */
typedef struct {
    rft_strings names;
    RFT_VECTOR(double) counts, times_ms;
    double total_ms;
} tally;

static void count_kernels(rft_arena *arena, tally *to, const char *name, double count,
                          double time_us) {
    uint32_t index = rft_strings_add(arena, &to->names, rft_slice_of(name));
    if (index == to->counts.count) {
        RFT_PUSH(arena, to->counts, 0);
        RFT_PUSH(arena, to->times_ms, 0);
    }
    to->counts.items[index] += count;
    to->times_ms.items[index] += time_us / 1000;
    to->total_ms += time_us / 1000;
}

static void add_tally(const rft_jax_view *view, const char *name, const char *key, const tally *of,
                      double whole_ms) {
    rft_table *sheet = rft_sheet_new(view->context->report, name);
    rft_sheet_declare(sheet, key, "t");
    rft_sheet_declare(sheet, "count|time ms|time ms per gpu|percent", "irrr");
    for (uint32_t i = 0; i < of->counts.count; i++) {
        rft_row row = rft_table_add_row(sheet);
        double time_ms = of->times_ms.items[i];
        rft_set_text(row, key, rft_strings_at(&of->names, i));
        rft_set_number(row, "count", of->counts.items[i]);
        rft_set_number(row, "time ms", time_ms);
        rft_set_number(row, "time ms per gpu", time_ms / (double)view->working_gpu_count);
        rft_set_number(row, "percent", 100 * time_ms / whole_ms);
    }
    rft_table_sort(sheet, "time ms", RFT_DESCENDING);
}

static void add_tallies(const rft_jax_view *view) {
    const char *remainder = "Uncategorized Events";
    rft_arena *scratch = rft_arena_new(view->context->arena);
    const char **stems = rft_jax_name_stems(scratch, view->context->trace);
    tally categories = {0}, xla = {0};
    double computation_ms = 0;
    RFT_EACH (gpu, view->gpus)
        computation_ms += gpu->timeline.computation_ps / 1e9;
    RFT_EACH (kernel, view->kernels) {
        bool is_xla = kernel->category == RFT_JAX_UNCATEGORIZED;
        if (kernel->category != RFT_JAX_COMMUNICATION)
            count_kernels(scratch, &categories,
                          is_xla ? remainder : rft_jax_category_name(kernel->category), 1,
                          kernel->duration_us);
        if (is_xla)
            count_kernels(scratch, &xla, stems[kernel->name], 1, kernel->duration_us);
    }
    count_kernels(scratch, &categories, remainder, 0, 0);
    add_tally(view, "gpu_events_categorized_mean", "name", &categories, computation_ms);
    add_tally(view, "xla_grouped", "short_name_grouped", &xla, xla.total_ms);
    rft_arena_free(scratch);
}

static void add_gemm(rft_table *sheet, const char *module, const char *name,
                     const rft_instruction *dot) {
    rft_gemm gemm = rft_blas_gemm_of(dot);
    rft_dtype dtype = rft_operand_shape(dot, 0)->dtype;
    bool is_known = gemm.batch + gemm.m + gemm.n + gemm.k > 0;
    rft_row row = rft_table_add_row(sheet);
    rft_set_text(row, "name", rft_format(sheet->arena, "%%%s", name));
    rft_set_number(row, "Batch", is_known ? gemm.batch : NAN);
    rft_set_number(row, "M", is_known ? gemm.m : NAN);
    rft_set_number(row, "N", is_known ? gemm.n : NAN);
    rft_set_number(row, "K", is_known ? gemm.k : NAN);
    rft_set_number(row, "Beta", dot->attributes->beta);
    rft_set_text(row, "Type", rft_jax_type_name(dtype));
    rft_set_text(row, "module", module);
}

/* Every library GEMM of the modules that ran, and whatever else ran that holds a dot. */
static void add_gemms(const rft_jax_view *view) {
    const rft_context *context = view->context;
    rft_table *sheet = rft_sheet_new(context->report, "gemms");
    rft_map ran = {0};
    rft_sheet_declare(sheet, "name|Batch|M|N|K|Beta|Type|module", "tiiiirtt");
    RFT_EACH_OF_MANY (call, view->calls) {
        const rft_jax_kernel *kernel = &view->kernels.items[call->first];
        const rft_op *op = &context->trace->ops.items[kernel->op];
        if (view->ops[kernel->op].model == RFT_GEMM && op->instruction)
            *rft_map_slot(context->arena, &ran, rft_key_pair(op->program, op->instruction->index)) =
                kernel->op;
    }
    for (uint32_t i = 0; i < context->trace->programs.count; i++) {
        const rft_program *program = &context->trace->programs.items[i];
        for (size_t j = 0; program->module && j < program->module->instructions.count; j++) {
            const rft_instruction *instruction = program->module->instructions.items[j];
            uint32_t op = rft_map_get(&ran, rft_key_pair(i, instruction->index));
            if (op != RFT_NONE)
                add_gemm(sheet, program->name, instruction->name,
                         context->ops[op].cost.contraction);
            else if (instruction->attributes->call == RFT_CALL_GEMM)
                add_gemm(sheet, program->name, instruction->name, instruction);
        }
    }
}

static void set_call(rft_arena *arena, rft_row row, const rft_jax_op *op, const char *kernel,
                     double time_us, double units) {
    const rft_instruction *dot = op->cost->contraction;
    const rft_sheet_work *work = rft_jax_work_of(arena, op, kernel);
    rft_gemm gemm = rft_blas_gemm_of(dot);
    rft_tile tile = rft_tile_of_kernel(kernel);
    rft_tiling tiling = rft_tiling_of(gemm, tile, units);
    rft_set_number(row, "GFLOPS", work->flops / 1e9);
    rft_set_number(row, "Kernel Time (µs)", time_us);
    rft_set_number(row, "TFLOPS/s", work->flops / 1e6 / time_us);
    rft_set_number(row, "Data Moved (MB)", work->bytes / RFT_BYTES_PER_MB);
    rft_set_number(row, "FLOPS/Byte", work->flops / work->bytes);
    rft_set_number(row, "TB/s", work->bytes / 1e6 / time_us);
    rft_set_number(row, "param: M", gemm.m);
    rft_set_number(row, "param: N", gemm.n);
    rft_set_number(row, "param: K", gemm.k);
    rft_set_boolean(row, "param: bias", rft_jax_has_bias(dot));
    rft_set_text(row, "param: dtype_A_B", rft_jax_operand_types(arena, dot));
    rft_set_number(row, "param: Op B", gemm.batch);
    rft_set_text(row, "param: simulation_dtype", rft_jax_simulation_type(work->dtype));
    rft_set_integer(row, "param: B", 1);
    rft_set_text(row, "param: transpose", rft_transposes_of_kernel(kernel));
    rft_set_number(row, "mt_m", tile.m);
    rft_set_number(row, "mt_n", tile.n);
    rft_set_number(row, "num_tiles", tiling.tiles);
    rft_set_number(row, "tile_eff", tiling.tile_share);
    rft_set_number(row, "wq_eff", tiling.wave_share);
    rft_set_number(row, "dim_eff", tiling.tile_share * tiling.wave_share);
    rft_set_number(row, "num_cus", units);
}

/* The calls on the first GPU that ran any. */
static void add_gemm_calls(const rft_jax_view *view, double units, const char *arch_name) {
    const rft_trace *trace = view->context->trace;
    rft_table *sheet = rft_sheet_new(view->context->report, "gemms_detailed");
    rft_sheet_declare(sheet, "GFLOPS|Kernel Time (µs)|TFLOPS/s|Data Moved (MB)|FLOPS/Byte|TB/s",
                      "rrrrrr");
    rft_sheet_declare(sheet,
                      "param: M|param: N|param: K|param: bias|param: stride_A|param: stride_B|"
                      "param: dtype_A_B|param: Op B|param: simulation_dtype|param: B|"
                      "param: transpose",
                      "iiibtttitit");
    rft_sheet_declare(sheet, "mt_m|mt_n|num_tiles|tile_eff|wq_eff|dim_eff|num_cus|arch|hlo_op",
                      "iiirrritt");
    int64_t first_pid = INT64_MAX;
    RFT_EACH_OF_MANY (call, view->calls) {
        const rft_jax_kernel *kernel = &view->kernels.items[call->longest];
        if (view->ops[kernel->op].model == RFT_GEMM &&
            rft_jax_pid(trace, kernel->track) < first_pid)
            first_pid = rft_jax_pid(trace, kernel->track);
    }
    RFT_EACH_OF_MANY (call, view->calls) {
        const rft_jax_kernel *kernel = &view->kernels.items[call->longest];
        if (view->ops[kernel->op].model != RFT_GEMM ||
            rft_jax_pid(trace, kernel->track) != first_pid)
            continue;
        rft_arena *scratch = rft_arena_new(view->context->arena);
        rft_row row = rft_table_add_row(sheet);
        set_call(scratch, row, &view->ops[kernel->op], rft_jax_kernel_name(view, kernel),
                 call->time_us, units);
        rft_set_text(row, "arch", arch_name);
        rft_set_text(row, "hlo_op", trace->ops.items[kernel->op].name);
        rft_arena_free(scratch);
    }
}

static void round_to_hundredths(rft_table *sheet) {
    RFT_EACH (column, sheet->columns)
        RFT_EACH (cell, column->cells)
            if (cell->type == RFT_REAL && fabs(cell->real) < 0x1p52)
                cell->real = rint(100 * cell->real) / 100;
}

void rft_fill_jax_analysis(const rft_jax_view *view, double units, const char *arch_name) {
    rft_jax_add_averages(view, true);
    add_tallies(view);
    add_gemms(view);
    add_gemm_calls(view, units, arch_name);
    RFT_EACH (sheet, view->context->report->tables)
        round_to_hundredths(*sheet);
}
