#include "proto/stripping.h"

#include "proto/embedded_ptx.h"
#include "proto/jobs.h"
#include "proto/log_quotes.h"

/* An input that is shorter than this could be in an output by chance. */
#define MIN_COPIED_BYTES 32

/* Returns the first option that contains one of the words, or NULL. */
static const char *option_find(const struct request *request, const char *const *words)
{
    for (; *words; words++)
        LIST_EACH (option, &request->options)
            if (strstr(*option, *words))
                return *option;
    return NULL;
}

static void output_drop(struct artifact *artifact, const char *name)
{
    size_t kept = 0;
    LIST_EACH (output, &artifact->outputs)
        if (!text_equal(output->name, name))
            artifact->outputs.items[kept++] = *output;
    artifact->outputs.count = kept;
}

static bool is_of_tool(const struct unpacked_entry *parts, const char *tool)
{
    const struct pairs *facts = &parts->request.environment;
    return parts->request.kind == JOB_MEMOIZE && facts->count &&
           text_equal(facts->items[0].value, tool);
}

static bool is_of_triton(const struct unpacked_entry *parts)
{
    return is_of_tool(parts, "triton") && artifact_output(&parts->artifact, "cubin") &&
           artifact_output(&parts->artifact, "metadata");
}

/* Returns true if what the job was given is itself compiled code, and so may be PTX. */
static bool takes_code(const struct unpacked_entry *parts)
{
    uint64_t kind = parts->request.kind;
    return kind == JOB_ASSEMBLE || kind == JOB_LINK || kind == JOB_IMPORT ||
           text_after(parts->artifact.toolchain, "ptxas");
}

static bool source_strip(struct arena *arena, struct unpacked_entry *parts, struct error *error)
{
    static const char *const embedding[] = {
        "source-in-ptx", "src-in-ptx", "embed-source", "-g3", "-ggdb3", "fdebug-macro", NULL};
    struct artifact *artifact = &parts->artifact;
    const char *option = option_find(&parts->request, embedding);
    if (option)
        return FAIL(error, STATUS_INVALID,
                    "the source of %s cannot be stripped, because %s puts it in the code",
                    artifact->name, option);
    if (is_of_triton(parts)) {
        output_drop(artifact, "ttir");
        output_drop(artifact, "ttgir");
        output_drop(artifact, "llir");
    }
    struct bytes source = bytes_of_text(parts->request.source);
    bool drops_more = false;
    LIST_EACH (output, &artifact->outputs) {
        struct bytes *content = &output->content;
        if (parts->request.kind == JOB_TOOL && text_equal(output->name, OUTPUT_STDOUT)) {
            const char *text = (const char *)arena_copy(arena, *content).data;
            drops_more = strlen(log_drop_quotes(arena, text, &(bool){0})) != content->size;
        }
        if (source.size >= MIN_COPIED_BYTES && content->size && !takes_code(parts) &&
            memmem(content->data, content->size, source.data, source.size))
            return FAIL(error, STATUS_INVALID,
                        "the source of %s cannot be stripped, because its output '%s' holds a copy",
                        artifact->name, output->name);
    }
    artifact->log = log_drop_quotes(arena, artifact->log, &drops_more);
    /* A build may keep what a tool prints, such as a link map or a listing. */
    if (drops_more && parts->request.kind == JOB_TOOL)
        return FAIL(error, STATUS_INVALID,
                    "the source of %s cannot be stripped, because the tool printed more than "
                    "warnings, which may be source",
                    artifact->name);
    LIST_EACH (header, &parts->request.headers)
        header->value = NULL;
    return true;
}

static bool only_ptx_raise(const struct artifact *artifact, struct error *error)
{
    return FAIL(error, STATUS_INVALID,
                "%s has only PTX for %s, so stripping that leaves no code: keep the PTX, or leave "
                "the entry out",
                artifact->name, artifact->arch);
}

static bool images_strip_ptx(struct arena *arena, struct artifact *artifact, struct error *error)
{
    LIST_EACH (image, &artifact->images) {
        image->ptx = NULL;
        image->cubin = cubin_blank_ptx(arena, image->cubin);
        if (!image->cubin.size && !image->ltoir.size)
            return only_ptx_raise(artifact, error);
    }
    return true;
}

static bool outputs_strip_ptx(struct arena *arena, struct unpacked_entry *parts,
                              struct error *error)
{
    /* These options put PTX in each cubin, and a fatbin's cubins may be compressed. */
    static const char *const debugging[] = {"-G", "device-debug", "lineinfo", "line-info", NULL};
    struct artifact *artifact = &parts->artifact;
    if (artifact_output(artifact, "ptx") && !artifact_output(artifact, "cubin"))
        return only_ptx_raise(artifact, error);
    output_drop(artifact, "ptx");
    LIST_EACH (output, &artifact->outputs) {
        output->content = cubin_blank_ptx(arena, output->content);
        if (is_of_tool(parts, TOOL_DRIVER) ||
            (parts->request.kind == JOB_MEMOIZE && bytes_hold(output->content, "\n.target sm_")))
            return FAIL(error, STATUS_INVALID,
                        "the PTX of %s cannot be stripped, because it is inside a value of %s",
                        artifact->name, artifact->toolchain);
        enum fatbin_content content = fatbins_scan(output->content);
        if (content == FATBIN_WITH_PTX ||
            (content == FATBIN_WITHOUT_PTX && option_find(&parts->request, debugging)))
            return FAIL(error, STATUS_INVALID,
                        "the PTX of %s cannot be stripped, because it is inside the %s: compile "
                        "with -gencode arch=compute_XX,code=sm_XX, and with neither -G nor "
                        "-lineinfo",
                        artifact->name, output->name);
    }
    return true;
}

bool packed_entry_strip(struct arena *arena, struct packed_entry *packed, uint64_t lacks,
                        struct error *error)
{
    struct unpacked_entry parts;
    if (!packed_entry_unpack(arena, packed, &parts, error))
        return false;
    struct artifact *artifact = &parts.artifact;
    bool has_outputs = artifact->outputs.count;
    if ((lacks & STRIPPED_PTX) && takes_code(&parts))
        lacks |= STRIPPED_SOURCE | STRIPPED_HEADERS;
    if ((lacks & STRIPPED_PTX) && !(has_outputs ? outputs_strip_ptx(arena, &parts, error)
                                                : images_strip_ptx(arena, artifact, error)))
        return false;
    if (lacks & STRIPPED_LOG) {
        artifact->log = "";
        artifact->log_padding = 0;
        if (parts.request.kind == JOB_TOOL)
            output_drop(artifact, OUTPUT_STDOUT);
    }
    if (lacks & STRIPPED_HEADERS)
        packed->headers = (struct contents){0};
    if (lacks & STRIPPED_SOURCE) {
        if (!source_strip(arena, &parts, error))
            return false;
        parts.request.source = packed->origin = packed->library = NULL;
        packed->source.size = 0;
        packed->request = record_encode(arena, &request_schema, &parts.request);
    }
    if (has_outputs && (lacks & STRIPPED_OUTPUT))
        lacks = (lacks & ~(uint64_t)STRIPPED_OUTPUT) | STRIPPED_TOOL_OUTPUT;
    packed->lacks |= lacks;
    packed->artifact = record_encode(arena, &artifact_schema, artifact);
    return !arena->failed || FAIL_MEMORY(error);
}

bool packed_entry_make_label_only(struct arena *arena, struct packed_entry *packed,
                                  struct error *error)
{
    struct artifact artifact;
    if (!record_decode(arena, &artifact_schema, packed->artifact, &artifact, error))
        return false;
    struct dependency only = {LABEL_ONLY_PATH, PATH_VALUE, hash_of(packed->artifact)};
    packed->manifest = record_encode(arena, &manifest_schema, &(struct manifest){{&only, 1, 0}});
    packed->headers = (struct contents){0};
    packed->key = entry_key(&artifact, hash_of(packed->manifest));
    return !arena->failed || FAIL_MEMORY(error);
}
