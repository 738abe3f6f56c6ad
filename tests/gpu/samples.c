/* Runs each sample kernel on a real GPU, and checks its results against the CPU's. */
#include "tests/gpu/launch.h"

#include <math.h>
#include <stdlib.h>

#define SAMPLE(name, ...)                                                                          \
    module_of((kcache_request){.path = in_source("kernels/" name), __VA_ARGS__})

enum {
    COUNT = 5000,
    THREADS = 256,
    BLOCKS = (COUNT + THREADS - 1) / THREADS,
};

const char *tests_skip_reason(void)
{
    return device_capability() ? NULL : "there is no GPU";
}

/* Returns small whole numbers, so that every sum and product is exact in any order. */
static float *numbers_make(size_t count, uint64_t seed)
{
    float *numbers = arena_new(&scratch, count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)random_below(&seed, 31) - 15;
    return numbers;
}

static void *numbers_upload(const float *numbers, size_t count)
{
    return device_copy_in(numbers, count * sizeof *numbers);
}

static float *numbers_download(const void *address, size_t count)
{
    float *numbers = arena_new(&scratch, count, sizeof *numbers);
    device_copy_out(numbers, address, count * sizeof *numbers);
    return numbers;
}

TEST(vectors_add_and_subtract)
{
    kcache_module *module = SAMPLE("vector.cu");
    float *a = numbers_make(COUNT, 1);
    float *b = numbers_make(COUNT, 2);
    void *memory[] = {numbers_upload(a, COUNT), numbers_upload(b, COUNT), numbers_upload(a, COUNT)};
    for (int sign = 1; sign >= -1; sign -= 2) {
        LAUNCH(kernel_of(module, sign > 0 ? "vector_add" : "vector_subtract"),
               SHAPE(.grid = {BLOCKS}, .block = {THREADS}), &memory[0], &memory[1], &memory[2],
               &(int){COUNT});
        float *out = numbers_download(memory[2], COUNT);
        for (int i = 0; i < COUNT; i++)
            ck_assert_float_eq(out[i], a[i] + (float)sign * b[i]);
    }
}

TEST(second_process_runs_the_kernel_without_a_compile)
{
    for (int warm = 0; warm < 2; warm++) {
        const char *out =
            process_expect(0, WORDS(in_build("examples/demo"), in_source("kernels/vector.cu"))).out;
        assert_contains(out, warm ? "hit" : "miss");
        assert_contains(out, "65536 of 65536 sums are right");
    }
    ck_assert_int_eq(counted("compiles"), 1);
    ck_assert_str_eq(process_expect(0, WORDS(in_build("examples/hello"))).out, "49\n");
}

TEST_ROWS(saxpy_runs_from_a_cubin_or_from_ptx, 3)
{
    const char *const archs[] = {"native", "compute_75", "sm_75"};
    kcache_kernel *kernel = kernel_of(SAMPLE("saxpy.cu", .arch = archs[row]), "saxpy");
    float *x = numbers_make(COUNT, 1);
    float *y = numbers_make(COUNT, 2);
    void *memory[] = {numbers_upload(x, COUNT), numbers_upload(y, COUNT)};
    MUST(kcache_launch_checked(kernel, SHAPE(.grid = {4}, .block = {THREADS}),
                               (void *[]){&(float){2.5F}, &memory[0], &memory[1], &(int){COUNT}},
                               (size_t[]){4, 8, 8, 4}, 4, &error));
    float *out = numbers_download(memory[1], COUNT);
    for (int i = 0; i < COUNT; i++)
        ck_assert_float_eq(out[i], 2.5F * x[i] + y[i]);
}

TEST(reduction_runs_by_name_expression_and_by_mangled_name)
{
    kcache_module *module = SAMPLE("reduce.cu", NAMES("reduce<float>", "reduce<int>"));
    ck_assert_ptr_eq(kernel_of(module, "reduce<float>"),
                     kernel_of(module, "_Z6reduceIfEvPKT_PS0_i"));
    float *values = numbers_make(COUNT, 3);
    void *memory[] = {numbers_upload(values, COUNT), numbers_upload(&(float){0}, 1)};
    LAUNCH(kernel_of(module, "reduce<float>"), SHAPE(.grid = {8}, .block = {THREADS}), &memory[0],
           &memory[1], &(int){COUNT});
    float sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += values[i];
    ck_assert_float_eq(*numbers_download(memory[1], 1), sum);
}

/* Converts to half precision. The result is exact for whole numbers below 2048. */
static uint16_t half_of(float number)
{
    int exponent;
    float fraction = frexpf(fabsf(number), &exponent);
    unsigned bits =
        number == 0 ? 0 : (unsigned)(exponent + 14) << 10 | ((unsigned)(fraction * 2048) & 1023);
    return (uint16_t)(bits | (number < 0 ? 0x8000 : 0));
}

TEST(half_precision_axpy_matches_the_cpu)
{
    kcache_kernel *kernel = kernel_of(SAMPLE("half.cu"), "half_axpy");
    float *x = numbers_make(COUNT, 4);
    float *y = numbers_make(COUNT, 5);
    uint16_t halves[2][COUNT];
    for (int i = 0; i < COUNT; i++) {
        halves[0][i] = half_of(x[i]);
        halves[1][i] = half_of(y[i]);
    }
    void *memory[] = {device_copy_in(halves[0], sizeof halves[0]),
                      device_copy_in(halves[1], sizeof halves[1])};
    LAUNCH(kernel, SHAPE(.grid = {BLOCKS}, .block = {THREADS}), &(float){3}, &memory[0], &memory[1],
           &(int){COUNT});
    device_copy_out(halves[1], memory[1], sizeof halves[1]);
    for (int i = 0; i < COUNT; i++)
        ck_assert_uint_eq(halves[1][i], half_of(3 * x[i] + y[i]));
}

TEST(tiled_matrix_product_is_right_for_sizes_that_are_not_multiples_of_the_tile)
{
    enum {
        M = 70,
        N = 45,
        K = 53
    };
    kcache_kernel *kernel = kernel_of(SAMPLE("matmul.cu", OPTIONS("-DTILE=8")), "matmul");
    float *a = numbers_make(COUNT, 6);
    float *b = numbers_make(COUNT, 7);
    void *memory[] = {numbers_upload(a, COUNT), numbers_upload(b, COUNT), numbers_upload(a, COUNT)};
    LAUNCH(kernel, SHAPE(.grid = {(N + 7) / 8, (M + 7) / 8}, .block = {8, 8}), &memory[0],
           &memory[1], &memory[2], &(int){M}, &(int){N}, &(int){K});
    float *c = numbers_download(memory[2], COUNT);
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += a[i / N * K + k] * b[k * N + i % N];
        ck_assert_float_eq(c[i], sum);
    }
}

static int int_order(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

TEST(cub_block_sort_sorts_each_block)
{
    kcache_kernel *kernel = kernel_of(SAMPLE("block_sort.cu"), "block_sort");
    int keys[3][512];
    int sorted[3][512];
    uint64_t seed = 8;
    for (int i = 0; i < 3 * 512; i++)
        keys[i / 512][i % 512] = (int)random_below(&seed, 2000000) - 1000000;
    void *memory = device_copy_in(keys, sizeof keys);
    LAUNCH(kernel, SHAPE(.grid = {3}, .block = {128}), &memory);
    device_copy_out(sorted, memory, sizeof sorted);
    for (int run = 0; run < 3; run++)
        qsort(keys[run], 512, sizeof(int), int_order);
    ck_assert_mem_eq(sorted, keys, sizeof keys);
}

/* KCACHE_TEST_BUNDLE may name a bundle that a machine with no GPU made from the same prewarm
 * manifest. */
TEST(kernels_launch_by_label_from_a_bundle_with_no_nvrtc)
{
    const char *bundle = getenv("KCACHE_TEST_BUNDLE");
    if (!bundle)
        KCACHE(0, "prewarm", in_source("kernels/prewarm.yaml"), "-a", "native", "--strip",
               "source,ptx,logs", "-o", bundle = "b");
    KCACHE(0, "clear", "--all");
    setenv("KCACHE_SEEDS", bundle, true);
    setenv("KCACHE_NVRTC", "none", true);
    device_start();
    kcache_artifact *artifacts[2];
    kcache_module *modules[2];
    ck_assert_int_eq(
        kcache_fetch_many(NULL, WORDS("block_sort", "reduce-int"), 2, NULL, artifacts, NULL),
        KCACHE_OK);
    for (size_t i = 0; i < 2; i++) {
        ck_assert_int_eq(kcache_artifact_outcome(artifacts[i]), KCACHE_OUTCOME_SEED);
        MUST(kcache_module_load(artifacts[i], &modules[i], &error));
    }

    int keys[512];
    int count = COUNT_OF(keys);
    int total = 0;
    for (int i = 0; i < count; i++)
        keys[i] = i * 37 % count;
    void *device_keys = device_copy_in(keys, sizeof keys);
    void *device_total = device_copy_in(&total, sizeof total);
    LAUNCH(kernel_of(modules[0], "block_sort"), SHAPE(.grid = {1}, .block = {128}), &device_keys);
    LAUNCH(kernel_of(modules[1], "reduce<int>"), SHAPE(.grid = {2}, .block = {THREADS}),
           &device_keys, &device_total, &count);
    device_copy_out(keys, device_keys, sizeof keys);
    device_copy_out(&total, device_total, sizeof total);
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(keys[i], i);
    ck_assert_int_eq(total, count * (count - 1) / 2);
}
