/* Tests the combinations that a prewarm manifest expands to, and the errors for its mistakes. */
#include "cli/prewarm/prewarm_file.h"

#include "tests/support/test.h"

static const char *expansion_of(struct bytes content)
{
    struct combinations combinations;
    struct error error;
    if (!prewarm_file_read(&scratch, "m", content, &(struct texts){0}, &combinations, &error))
        return FORMAT("%s", error.text);
    const char *text = "";
    LIST_EACH (each, &combinations) {
        text = FORMAT("%s%s %s", text, each->source, each->arch);
        LIST_EACH (option, &each->options)
            text = FORMAT("%s %s", text, *option);
        LIST_EACH (name, &each->names)
            text = FORMAT("%s k:%s", text, *name);
        text = FORMAT("%s @%s\n", text, each->label ? each->label : "");
    }
    return text;
}

TEST(lists_expand_to_every_combination_and_a_kernel_overrides_the_defaults)
{
    ck_assert_str_eq(
        expansion_of(bytes_of_text("archs: [sm_80, sm_90]\n"
                                   "options: [-std=c++17]\n"
                                   "defines: {FAST: , T: half}\n"
                                   "kernels:\n"
                                   "  - source: gemm.cu\n"
                                   "    include: [inc]\n"
                                   "    defines: {TILE: [16, 064], T: int}\n"
                                   "    names: ['gemm<{T}, Shape{1}>']\n"
                                   "    label: gemm-{TILE}\n"
                                   "    exclude: [{TILE: 064, arch: 8.0}]\n"
                                   "  - {source: b.cu, archs: 9.0a, options: -G -w}\n")),
        "gemm.cu sm_80 -std=c++17 -Iinc -DFAST -DT=int -DTILE=16 k:gemm<int, Shape{1}> @gemm-16\n"
        "gemm.cu sm_90 -std=c++17 -Iinc -DFAST -DT=int -DTILE=16 k:gemm<int, Shape{1}> @gemm-16\n"
        "gemm.cu sm_90 -std=c++17 -Iinc -DFAST -DT=int -DTILE=064 k:gemm<int, Shape{1}> @gemm-064\n"
        "b.cu sm_90a -std=c++17 -G -w -DFAST -DT=half @\n");
}

#define BYTES(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static const struct bytes savings[] = {
    BYTES("archs: [sm_90]\nkernels:\n  - source: é k.cu\n"),
    BYTES("\xef\xbb\xbf"
          "archs: [sm_90]\r\nkernels:\r\n  - source: é k.cu\r\n"),
    BYTES("archs: [sm_90]\rkernels:\r  - source: é k.cu"),
    BYTES("# Café\n---\nArchs: SM_90  # here\n\nKERNELS:  \n- Source: 'é k.cu'  \n...\n"),
    BYTES("{\n\t\"archs\": [90, 9.0],\n\t\"kernels\": [{\"source\": \"\\u00e9 k.cu\"},]\n}"),
    BYTES("kernels:\n  - <<: &base {archs: 90, source: x.cu}\n    source: é k.cu\n"),
    BYTES("\xff\xfe{\0k\0e\0r\0n\0e\0l\0s\0:\0 \0[\0\xe9\0 \0k\0.\0c\0u\0]\0,\0a\0r\0c\0h\0s\0:\0 "
          "\0\x39\0\x30\0}\0"),
};

TEST_ROWS(prewarm_manifest_means_the_same_in_any_encoding_or_style, COUNT_OF(savings))
{
    ck_assert_str_eq(expansion_of(savings[row]), "é k.cu sm_90 @\n");
}

TEST(json_with_a_surrogate_pair_is_read)
{
    ck_assert_str_eq(expansion_of(bytes_of_text(
                         "{\"archs\": 90, \"kernels\": [\"\\ud83d\\ude00\\\\ud83d.cu\"]}")),
                     "\xf0\x9f\x98\x80\\ud83d.cu sm_90 @\n");
}

#define KERNEL "archs: 90\nkernels:\n  - source: k.cu\n"
#define TEN "[0,1,2,3,4,5,6,7,8,9]"

static const struct {
    const char *text, *place, *advice;
} mistakes[] = {
    {"", "m:1:", "needs 'kernels:'"},
    {"arch: 90\nkernels: [k.cu]\n", "m:1:", "did you mean 'archs'?"},
    {KERNEL "    defnies: {A: 1}\n", "m:4:", "did you mean 'defines'?"},
    {KERNEL "label: x\n", "m:4:", "indent it"},
    {KERNEL "\tlabel: x\n", "m:4:", "spaces, not tabs"},
    {KERNEL "    source: again.cu\n", "m:4:", "given again after line 3"},
    {KERNEL "    defines: {TILE: 1}\n    label: k-{TIEL}\n", "m:5:", "did you mean 'TILE'?"},
    {KERNEL "    defines: {A: [1, 2]}\n    label: k\n", "m:3:", "both k.cu A=2 and k.cu A=1"},
    {KERNEL "    label: k\n  - {source: b.cu, label: k}\n", "m:5:", "the label 'k' for sm_90"},
    {KERNEL "    defines: [A=1]\n", "m:4:", "takes a map"},
    {KERNEL "    defines: {A: []}\n", "m:4:", "empty list"},
    {KERNEL "    defines: {A: 1}\n    exclude: [{A: 2}]\n", "m:5:", "never '2'"},
    {KERNEL "    names: [k<int, 2>]\n", "m:4:", "quote one that holds a comma"},
    {KERNEL "    label: {A}\n", "m:4:", "quote one that starts with {"},
    {KERNEL "    archs:\n      - sm_80\n      - hopper\n", "m:6:", "unknown architecture 'hopper'"},
    {KERNEL "# caf\xe9 au lait\n", "m:4:", "UTF-8"},
    {KERNEL "---\n" KERNEL, "m:5:", "second document"},
    {KERNEL "    options: -DA=\"a b\"\n", "m:4:", "write it as a list"},
    {"kernels: [k.cu]\n", "m:1:", "no architecture"},
    {KERNEL "    defines: {A: &t " TEN ", B: *t, C: *t, D: *t, E: *t, F: *t}\n",
     "m:3:", "limit of 100000"},
    {"[[[[[[[[[[[[[[[[[[[[", "m:1:", "limit of 16 levels"},
};

TEST_ROWS(mistake_in_a_prewarm_manifest_gets_its_line_and_a_suggestion, COUNT_OF(mistakes))
{
    const char *message = expansion_of(bytes_of_text(mistakes[row].text));
    assert_contains(message, mistakes[row].place);
    assert_contains(message, mistakes[row].advice);
}
