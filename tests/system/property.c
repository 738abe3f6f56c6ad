/* A property test that makes random changes to random trees of headers. kcache must give the same
 * code as NVRTC, and must hit whenever the tree returns to an earlier state.
 *
 * If IN_PID_NAMESPACE is defined, the daemon runs as in a container, where its workers have small
 * pids. */
#include "tests/support/compile.h"
#include "tests/support/plain.h"

#include <stdio.h>

enum {
    HEADERS = 4,
    FOLDERS = 3,
    STEPS = 30,
    SEEDS = 3,
};

static const char *const folders[FOLDERS] = {"src", "first", "second/deep"};

#ifndef IN_PID_NAMESPACE
#define IN_PID_NAMESPACE 0
#endif

const char *tests_skip_reason(void)
{
    return IN_PID_NAMESPACE && geteuid() != 0 ? "they need root, to make a pid namespace" : NULL;
}

/* Each slot describes one path. 0 means no file. A positive number is the variant of a regular
 * file. -(1 + f) is a symbolic link to the file of the same name in folder f. */
struct tree {
    int slots[FOLDERS][HEADERS];
};

/* Returns the text of a header, which adds a term to a sum and may include later headers. The
 * variant picks the term and the includes. */
static const char *header_text(int name, int variant)
{
    uint64_t state = (uint64_t)name * 1000 + (uint64_t)variant;
    const char *text = FORMAT("%s+ %u\n", random_below(&state, 2) ? "#pragma once\n" : "",
                              1000 + random_below(&state, 9000));
    for (int later = name + 1; later < HEADERS; later++) {
        const char *const ways[] = {
            "",
            FORMAT("#include \"h%d.h\"\n", later),
            FORMAT("#if __has_include(<h%d.h>)\n#include <h%d.h>\n#else\n+ 7\n#endif\n", later,
                   later),
            FORMAT("#if __has_include(\"h%d.h\")\n+ 11\n#endif\n", later),
        };
        text = FORMAT("%s%s", text, ways[random_below(&state, COUNT_OF(ways))]);
    }
    return text;
}

static void slot_write(const char *project, const struct tree *tree, int folder, int name)
{
    const char *path = FORMAT("%s/%s/h%d.h", project, folders[folder], name);
    int slot = tree->slots[folder][name];
    unlink(path);
    if (slot > 0)
        file_write(path, header_text(name, slot));
    else if (slot < 0)
        file_link(FORMAT("%s%s/h%d.h", folder == 2 ? "../../" : "../", folders[-slot - 1], name),
                  path);
}

static void tree_change(const char *project, struct tree *tree, const struct tree *goal)
{
    struct tree before = *tree;
    *tree = *goal;
    for (int folder = 0; folder < FOLDERS; folder++)
        for (int name = 0; name < HEADERS; name++)
            if (before.slots[folder][name] != tree->slots[folder][name])
                slot_write(project, tree, folder, name);
}

/* Makes one random change: an edit, an addition, a deletion, a link, or a move to another
 * folder. */
static struct tree tree_mutate(struct tree tree, uint64_t *state)
{
    unsigned name = random_below(state, HEADERS);
    unsigned other = random_below(state, FOLDERS);
    int *slot = &tree.slots[random_below(state, FOLDERS)][name];
    switch (random_below(state, 6)) {
    case 0:
        *slot = 0;
        break;
    case 1:
        *slot = -1 - (int)other;
        break;
    case 2:
        tree.slots[other][name] = *slot;
        *slot = 0;
        break;
    default:
        *slot = 1 + (int)random_below(state, 5);
    }
    return tree;
}

/* Compiles the project with kcache and with plain NVRTC, and compares the code. Returns kcache's
 * outcome, or 0 if both refuse the source. */
static int step_check(const char *project, bool raw, int step, int knob)
{
    const char *options[] = {FORMAT("-I%s/first", project), FORMAT("-I%s/second/deep", project),
                             FORMAT("-DKNOB=%d", knob)};
    kcache_request request =
        request_complete((kcache_request){.path = FORMAT("%s/src/k.cu", project),
                                          .options = options,
                                          .option_count = COUNT_OF(options),
                                          NAMES("instance<int>"),
                                          .flags = raw ? KCACHE_RAW : 0});
    request.name_count = knob % 14 == 1 && knob > 1;
    struct plain_result plain = plain_compile(&scratch, &request, false);
    if (plain.status) {
        compile_refused(KCACHE_ERROR_COMPILE, request);
        return 0;
    }
    const kcache_artifact *artifact = compile_any(request);
    ck_assert_msg(text_equal(kcache_artifact_ptx(artifact, NULL), plain.ptx) &&
                      bytes_equal(cubin_of(artifact), plain.cubin),
                  "step %d gave other code than NVRTC does", step);
    return (int)kcache_artifact_outcome(artifact);
}

/* Writes the source, which starts by summing the headers' terms. With `again`, the source then
 * includes the last two headers once more from each folder, and so through any link to them. The
 * source also has a symbol with many parameters, and a name in an anonymous namespace. */
static void project_write(const char *project, bool prefixed, bool again)
{
    const char *sum =
        "enum { SUM = 0\n#include \"h0.h\"\n#include <h1.h>\n#include \"h2.h\"\n};\n"
        "__global__ void wide(int, int, int, int, int, int, int, int, int, int, int, int) {}\n"
        "namespace { __attribute__((unused)) __device__ int calls; }\n";
    const char *rest = "enum { REST = 0\n";
    for (int i = 0; again && i < HEADERS * FOLDERS; i++) {
        const char *path = FORMAT("\"../%s/h%d.h\"", folders[i % FOLDERS], i / FOLDERS);
        if (i / FOLDERS >= HEADERS - 2)
            rest = FORMAT("%s#if __has_include(%s)\n#include %s\n#endif\n", rest, path, path);
    }
    file_write(FORMAT("%s/src/sum.h", project), FORMAT("%200000s%s", "", sum));
    file_write(FORMAT("%s/src/k.cu", project),
               FORMAT("%s%s};\n"
                      "template <class T> __global__ void instance(T *out) { *out = calls++; }\n"
                      "#define VALUE SUM + REST + KNOB\n#if KNOB %% 14 != 1 || KNOB == 1\n" PROBE
                      "#endif\n",
                      prefixed ? "#include \"sum.h\"\n" : sum, rest));
}

/* In the `prefixed` rows, the headers form a prefix that is worth precompiling, and some states are
 * compiled again with another define. In the `again` rows, the source also reaches headers of the
 * prefix through links, after the prefix has ended. Half of the rows use no published answers. */
TEST_ROWS(code_matches_plain_nvrtc_and_an_earlier_state_hits, IN_PID_NAMESPACE ? 2 : 6 * SEEDS)
{
    bool prefixed = IN_PID_NAMESPACE || row >= 2 * SEEDS;
    bool again = row >= 4 * SEEDS;
    bool raw = row % 2;
    uint64_t state = (uint64_t)(row % (2 * SEEDS));
    const char *project = "project0";
    setenv("KCACHE_PUBLISH", row / 2 % 2 ? "0" : "1", true);
    project_write(project, prefixed, again);
    if (IN_PID_NAMESPACE)
        daemon_start(
            WORDS("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "kcached"));

    struct tree tree = {0};
    struct tree history[STEPS] = {{{{0}, {0, 0, 3, 0}, {1, 2, 1, 2}}}};
    int good = 0; /* How many states compiled, and are in the history. */
    int returns = 0;
    int compiles = 0;
    for (int step = 0; step < STEPS; step++) {
        bool back = good && random_below(&state, 3) == 0;
        struct tree goal = back || !good ? history[random_below(&state, (unsigned)good + !good)]
                                         : tree_mutate(history[good - 1], &state);
        tree_change(project, &tree, &goal);
        if (!raw && random_below(&state, 8) == 0) {
            const char *moved = FORMAT("project%d", step + 1);
            ck_assert_int_eq(rename(project, moved), 0);
            project = moved;
        }

        int outcome = step_check(project, raw, step, 0);
        if (prefixed && outcome && step % 2)
            ck_assert_int_eq(step_check(project, raw, step, step), COMPILED);
        ck_assert_msg(!back || outcome == HIT, "step %d returned to an earlier state, and missed",
                      step);
        returns += back;
        compiles += outcome == COMPILED;
        if (outcome)
            history[good++] = tree;
    }
    ck_assert_msg(returns >= 3 && compiles >= 4, "this seed tries too little: %d, %d", returns,
                  compiles);
    ck_assert(!prefixed || again || counted("precompiled") >= 3 ||
              strstr(KCACHE(0, "doctor").out, "nvrtc       12."));
}
