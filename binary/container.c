#include "binary/container.h"

#include "binary/cubin.h"
#include "binary/ptx.h"
#include "lib/base/reader.h"
#include "lib/cuda/source_text.h"

#include <ar.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>

static bool truncation_raise(struct error *error)
{
    return FAIL(error, STATUS_INVALID, "is cut short or damaged: copy or build it again");
}

static void unit_add_one(struct arena *arena, struct units *units, struct arch arch,
                         struct bytes code)
{
    struct fatbin_module unit = {0};
    LIST_PUSH(arena, &unit, {.arch = arch, .stored = code, .size = code.size});
    LIST_PUSH(arena, units, unit);
}

/* A linked file holds its relocatable code beside the linked code. */
static bool sections_read(struct arena *arena, Elf *elf, const GElf_Ehdr *header, struct bytes file,
                          struct units *units, struct error *error)
{
    size_t names;
    if (!header->e_shoff)
        return FAIL(error, STATUS_INVALID,
                    "has been stripped of its section table: use the file from before that");
    if (!elf_nextscn(elf, NULL) || elf_getshdrstrndx(elf, &names) != 0)
        return truncation_raise(error);
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(elf, handle));) {
        GElf_Shdr section;
        const char *name =
            gelf_getshdr(handle, &section) ? elf_strptr(elf, names, section.sh_name) : NULL;
        if (!name)
            return truncation_raise(error);
        bool relocatable = text_equal(name, "__nv_relfatbin");
        if ((!relocatable && !text_equal(name, ".nv_fatbin")) || section.sh_type == SHT_NOBITS)
            continue;
        struct reader reader = reader_of(file);
        reader_take(&reader, section.sh_offset);
        struct bytes content = reader_take(&reader, section.sh_size);
        size_t first = units->count;
        if (reader.failed || !fatbins_read(arena, content, units))
            return truncation_raise(error);
        for (size_t i = first; i < units->count; i++)
            units->items[i].is_link_input = relocatable && header->e_type != ET_REL;
    }
    return true;
}

static bool elf_read(struct arena *arena, struct bytes file, struct units *units,
                     struct error *error)
{
    Elf *elf = elf_open_copy(arena, file);
    GElf_Ehdr header;
    struct cubin cubin;
    bool read = elf && gelf_getehdr(elf, &header);
    if (read && header.e_machine != MACHINE_CUDA)
        read = sections_read(arena, elf, &header, file, units, error);
    else if (read && cubin_read(arena, file, &cubin))
        unit_add_one(arena, units, cubin.arch, file);
    else
        read = truncation_raise(error);
    elf_end(elf);
    return read;
}

/* The archive is parsed by hand, because libelf mistakes a truncated archive for a complete one. */
static bool archive_read(struct arena *arena, struct bytes file, struct units *units,
                         struct error *error)
{
    struct reader reader = reader_of(file);
    reader_take(&reader, SARMAG);
    while (reader_has_more(&reader)) {
        struct ar_hdr header;
        struct bytes head = reader_take(&reader, sizeof header);
        if (reader.failed)
            break;
        memcpy(&header, head.data, sizeof header);
        if (memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) != 0)
            return truncation_raise(error);
        uint64_t size = strtoull(header.ar_size, NULL, 10); /* ar_fmag ends the number. */
        struct bytes member = reader_take(&reader, size);
        reader_take(&reader, reader.rest.size ? size % 2 : 0);
        if (bytes_start_with(member, ELFMAG) && !elf_read(arena, member, units, error))
            return false;
    }
    return !reader.failed || truncation_raise(error);
}

static bool text_read(struct arena *arena, struct bytes file, struct units *units,
                      struct error *error)
{
    const char *text = (const char *)arena_copy(arena, file).data;
    if (text_after(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    if (!text_is_ptx(text))
        return FAIL(error, STATUS_INVALID,
                    "is not PTX, a cubin, a fatbin, or an ELF object, library or executable%s",
                    strstr(text, "__global__") ? "; for source, use `kcache compile`" : "");
    struct arch target;
    if (!ptx_read_target(text, &target))
        return truncation_raise(error);
    unit_add_one(arena, units, target, bytes_of_text(text));
    return true;
}

bool container_read(struct arena *arena, struct bytes file, struct units *units,
                    struct error *error)
{
    *units = (struct units){0};
    bool read;
    if (bytes_start_with(file, ELFMAG))
        read = elf_read(arena, file, units, error);
    else if (bytes_start_with(file, ARMAG))
        read = archive_read(arena, file, units, error);
    else if (bytes_start_with(file, "!<thin>\n"))
        read = FAIL(error, STATUS_INVALID,
                    "is a thin archive, which only names its objects: use those");
    else if (bytes_start_with(file, FATBIN_MAGIC))
        read = fatbins_read(arena, file, units) || truncation_raise(error);
    else
        read = text_read(arena, file, units, error);
    return read && (units->count || FAIL(error, STATUS_INVALID,
                                         "holds no CUDA device code: was it built by nvcc?"));
}

const struct variant *unit_choose(const struct fatbin_module *unit, unsigned gpu, bool ptx)
{
    const struct variant *best = NULL;
    LIST_EACH (variant, unit) {
        bool runs = variant->arch.ptx_only == ptx && arch_runs(variant->arch, gpu);
        if (runs && (!best || arch_rank(variant->arch, gpu) > arch_rank(best->arch, gpu)))
            best = variant;
    }
    return best;
}

const char *units_describe(struct arena *arena, const struct units *units)
{
    enum {
        MAX_LIST_LENGTH = 400
    };
    const char *list = "";
    LIST_EACH (unit, units) {
        LIST_EACH (variant, unit) {
            char item[sizeof(struct arch_text) + sizeof ", "];
            snprintf(item, sizeof item, "%s, ", arch_format(variant->arch).text);
            if (!strstr(list, item) && strlen(list) < MAX_LIST_LENGTH)
                list = arena_format(arena, "%s%s", list, item);
        }
    }
    return *list ? arena_format(arena, "%.*s", (int)strlen(list) - 2, list) : "LTO IR";
}
