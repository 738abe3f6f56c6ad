/* Fuzzes the readers of compiler options: for NVRTC, and for a call of nvcc or ptxas. */
#include "lib/cuda/nvcc_options.h"
#include "lib/cuda/nvrtc_options.h"
#include "lib/cuda/options_file.h"
#include "lib/cuda/tool_call.h"
#include "tests/fuzz/target.h"

void target_run(struct arena *arena, struct bytes input)
{
    struct texts words =
        option_words_split(arena, (const char *)arena_copy(arena, input).data, "\"'");
    struct translation translation;
    struct error error;
    if (nvcc_translate(arena, &words, &translation, &error)) {
        options_find(&translation.options, OPTION_UNKNOWN);
        translation_notes(arena, &translation);
    }
    tool_call_read(arena, input.size % 2 ? TOOL_NVCC : TOOL_PTXAS, &words);
}
