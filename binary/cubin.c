#include "binary/cubin.h"

#include "lib/base/reader.h"

#include <gelf.h>
#include <stdlib.h>

enum {
    OTHER_KERNEL = 0x10,
    SYMBOL_CUDA_OBJECT = 13, /* A variable, in relocatable code. */

    FLAG_ARCH_SPECIFIC = 0x8, /* The "a" of sm_90a. CUDA 13 records it in .nv.compat instead. */
    FLAG_ARCH_SPECIFIC_OLD = 0x800,
    ATTRIBUTE_ARCH_SPECIFIC = 0x09,

    FORMAT_PAYLOAD = 4,
    ATTRIBUTE_STACK = 0x12,
    ATTRIBUTE_PARAMETER = 0x17,
    ATTRIBUTE_REGISTERS = 0x2f,
    ATTRIBUTE_CUDA_VERSION = 0x37,
    ATTRIBUTE_LARGE_PARAMETER = 0x45,
    ATTRIBUTE_ANNOTATIONS = 0x55,

    /* An annotation of this kind gives the offset of an instruction that spills or refills. */
    ANNOTATION_SPILL = 1,
    /* The oldest release that is known to annotate every spill is CUDA 12.9. */
    VERSION_WITH_ANNOTATIONS = 129,

    /* From sm_90, a kernel's shared section starts with this many bytes that the system
     * reserves. */
    RESERVED_SHARED_BYTES = 1024,
};

struct section {
    const char *name;
    Elf_Scn *handle;
    GElf_Shdr header;
};

struct resources {
    uint64_t registers, stack_bytes;
};

struct parser {
    struct arena *arena;
    struct bytes bytes;
    Elf *elf;
    struct sections LIST_OF(struct section) sections; /* Sorted by name. */
    struct resources *resources;                      /* Indexed by symbol. */
    size_t symbol_count;
};

static int section_compare(const void *a, const void *b)
{
    return strcmp(((const struct section *)a)->name, ((const struct section *)b)->name);
}

static bool sections_index(struct parser *parser)
{
    size_t names;
    if (elf_getshdrstrndx(parser->elf, &names) != 0)
        return false;
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(parser->elf, handle));) {
        struct section section = {.handle = handle};
        if (!gelf_getshdr(handle, &section.header))
            return false;
        section.name = elf_strptr(parser->elf, names, section.header.sh_name);
        bool stored = section.header.sh_type == SHT_PROGBITS;
        if (!section.name ||
            (stored && (section.header.sh_offset > parser->bytes.size ||
                        section.header.sh_size > parser->bytes.size - section.header.sh_offset)))
            return false;
        LIST_PUSH(parser->arena, &parser->sections, section);
    }
    if (parser->sections.count)
        qsort(parser->sections.items, parser->sections.count, sizeof(struct section),
              section_compare);
    return parser->sections.count > 0;
}

static const struct section *section_find(struct parser *parser, const char *prefix,
                                          const char *name)
{
    struct section wanted = {.name = arena_format(parser->arena, "%s%s", prefix, name)};
    return bsearch(&wanted, parser->sections.items, parser->sections.count, sizeof wanted,
                   section_compare);
}

static struct reader section_reader(const struct parser *parser, const struct section *section)
{
    if (!section)
        return (struct reader){.failed = true};
    struct reader file = reader_of(parser->bytes);
    reader_take(&file, section->header.sh_offset);
    struct bytes content = reader_take(&file, section->header.sh_size);
    return (struct reader){content, file.failed};
}

/* Steps to the next record of an .nv.info or .nv.compat section. */
static bool attribute_next(struct reader *reader, unsigned *attribute, struct reader *payload)
{
    if (!reader_has_more(reader))
        return false;
    uint64_t format = reader_number(reader, 1);
    *attribute = (unsigned)reader_number(reader, 1);
    struct reader value = reader_of(reader_take(reader, 2));
    *payload =
        format == FORMAT_PAYLOAD ? reader_of(reader_take(reader, reader_number(&value, 2))) : value;
    return !reader->failed;
}

static void resources_read(struct parser *parser)
{
    parser->resources = arena_new(parser->arena, parser->symbol_count, sizeof *parser->resources);
    struct reader reader = section_reader(parser, section_find(parser, ".nv.info", ""));
    struct reader payload;
    for (unsigned attribute; attribute_next(&reader, &attribute, &payload);) {
        uint64_t symbol = reader_number(&payload, 4);
        uint64_t value = reader_number(&payload, 4);
        if (payload.failed || symbol >= parser->symbol_count)
            continue;
        if (attribute == ATTRIBUTE_REGISTERS)
            parser->resources[symbol].registers = value;
        /* UINT32_MAX means that recursion leaves the stack size unbounded. */
        else if (attribute == ATTRIBUTE_STACK && value != UINT32_MAX)
            parser->resources[symbol].stack_bytes = value;
    }
}

static void compatibility_read(struct parser *parser, struct cubin *cubin)
{
    struct reader reader = section_reader(parser, section_find(parser, ".nv.compat", ""));
    struct reader payload;
    for (unsigned attribute; attribute_next(&reader, &attribute, &payload);)
        if (attribute == ATTRIBUTE_ARCH_SPECIFIC && reader_number(&payload, 1))
            cubin->arch.suffix = 'a';
}

static bool parameters_read(struct parser *parser, struct symbol *kernel)
{
    struct numbers ordinals = {0};
    struct numbers sizes = {0};
    struct reader reader = section_reader(parser, section_find(parser, ".nv.info.", kernel->name));
    struct reader payload;
    for (unsigned attribute; attribute_next(&reader, &attribute, &payload);) {
        if (attribute != ATTRIBUTE_PARAMETER && attribute != ATTRIBUTE_LARGE_PARAMETER)
            continue;
        reader_take(&payload, 4);
        LIST_PUSH(parser->arena, &ordinals, reader_number(&payload, 2));
        reader_take(&payload, 2);
        uint64_t word = reader_number(&payload, 4);
        LIST_PUSH(parser->arena, &sizes,
                  attribute == ATTRIBUTE_PARAMETER ? word >> 18 : word & 0xffff);
    }

    uint64_t *ordered = arena_new(parser->arena, sizes.count, sizeof *ordered);
    for (size_t i = 0; i < sizes.count; i++) {
        if (ordinals.items[i] >= sizes.count || ordered[ordinals.items[i]] || !sizes.items[i])
            return false;
        ordered[ordinals.items[i]] = sizes.items[i];
    }
    kernel->parameters = (struct numbers){ordered, sizes.count, sizes.count};
    return !reader.failed;
}

static void spills_read(struct parser *parser, struct symbol *kernel)
{
    struct reader reader = section_reader(parser, section_find(parser, ".nv.info.", kernel->name));
    struct reader payload;
    bool understood = true;
    for (unsigned attribute; attribute_next(&reader, &attribute, &payload);) {
        if (attribute == ATTRIBUTE_CUDA_VERSION)
            kernel->has_spills |= reader_number(&payload, 4) >= VERSION_WITH_ANNOTATIONS;
        while (attribute == ATTRIBUTE_ANNOTATIONS && understood && reader_has_more(&payload)) {
            understood = reader_number(&payload, 4) == ANNOTATION_SPILL;
            reader_take(&payload, 4);
            kernel->spills += understood;
        }
    }
    kernel->has_spills = understood && (kernel->has_spills || kernel->spills);
}

static struct symbol kernel_read(struct parser *parser, const struct cubin *cubin, const char *name,
                                 size_t index)
{
    struct symbol kernel = {
        .name = name,
        .has_resources = parser->resources[index].registers > 0,
        .registers = parser->resources[index].registers,
        .stack_bytes = parser->resources[index].stack_bytes,
    };
    kernel.has_parameters = parameters_read(parser, &kernel);
    spills_read(parser, &kernel);

    const struct section *shared = section_find(parser, ".nv.shared.", name);
    kernel.shared_bytes = shared ? shared->header.sh_size : 0;
    if (cubin->arch.number >= 90 && !cubin->relocatable &&
        kernel.shared_bytes >= RESERVED_SHARED_BYTES)
        kernel.shared_bytes -= RESERVED_SHARED_BYTES;
    return kernel;
}

/* Excludes the compiler's own objects, whose names a program could not use for a variable. */
static bool is_variable(const GElf_Sym *symbol, const char *name)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    return (type == STT_OBJECT || type == SYMBOL_CUDA_OBJECT) && !strpbrk(name, ".$") &&
           !text_after(name, "__nv_") && !text_after(name, "__unnamed_");
}

static bool symbols_walk(struct parser *parser, struct cubin *cubin)
{
    const struct section *table = section_find(parser, ".symtab", "");
    Elf_Data *data = table ? elf_getdata(table->handle, NULL) : NULL;
    if (!data)
        return false;
    parser->symbol_count = data->d_size / sizeof(Elf64_Sym);
    resources_read(parser);
    compatibility_read(parser, cubin);

    for (size_t i = 0; i < parser->symbol_count; i++) {
        GElf_Sym symbol;
        if (!gelf_getsym(data, (int)i, &symbol))
            return false;
        const char *name = elf_strptr(parser->elf, table->header.sh_link, symbol.st_name);
        if (!name || symbol.st_shndx == SHN_UNDEF)
            continue;
        name = arena_text(parser->arena, name);
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & OTHER_KERNEL))
            LIST_PUSH(parser->arena, &cubin->kernels, kernel_read(parser, cubin, name, i));
        else if (is_variable(&symbol, name))
            LIST_PUSH(parser->arena, &cubin->variables, {.name = name});
    }
    return true;
}

static bool header_read(struct parser *parser, struct cubin *cubin)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(parser->elf, &header) || header.e_machine != MACHINE_CUDA)
        return false;
    bool old = header.e_ident[EI_ABIVERSION] < 8;
    cubin->arch.number = header.e_flags >> (old ? 0 : 8) & 0xff;
    if (header.e_flags & (old ? FLAG_ARCH_SPECIFIC_OLD : FLAG_ARCH_SPECIFIC))
        cubin->arch.suffix = 'a';
    cubin->relocatable = header.e_type == ET_REL;

    /* The program headers come last in the file, and libelf would not notice if they were cut
     * off. */
    return header.e_phoff <= parser->bytes.size &&
           (size_t)header.e_phnum * header.e_phentsize <= parser->bytes.size - header.e_phoff;
}

Elf *elf_open_copy(struct arena *arena, struct bytes bytes)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)arena_copy(arena, bytes).data, bytes.size);
}

bool cubin_read(struct arena *arena, struct bytes bytes, struct cubin *cubin)
{
    *cubin = (struct cubin){0};
    if (!bytes_start_with(bytes, ELFMAG))
        return false;

    struct parser parser = {.arena = arena, .bytes = bytes, .elf = elf_open_copy(arena, bytes)};
    bool complete = parser.elf && header_read(&parser, cubin) && sections_index(&parser) &&
                    symbols_walk(&parser, cubin);
    elf_end(parser.elf);
    return complete;
}
