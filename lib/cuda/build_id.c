#include "lib/cuda/build_id.h"

#include "lib/base/hash.h"
#include "lib/base/reader.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* One read gets the start of the file, which nearly always holds the headers and the notes. */
struct elf_file {
    int fd;
    uint8_t start[2048];
    size_t start_bytes;
};

static bool read_at(const struct elf_file *file, void *data, size_t size, uint64_t offset)
{
    if (offset > file->start_bytes || size > file->start_bytes - offset)
        return pread(file->fd, data, size, (off_t)offset) == (ssize_t)size;
    memcpy(data, file->start + offset, size);
    return true;
}

static struct bytes note_field_take(struct reader *reader, uint64_t size)
{
    struct bytes taken = reader_take(reader, size);
    reader_take(reader, -size % 4);
    return taken;
}

static bool segment_build_id_find(const struct elf_file *file, const Elf64_Phdr *segment,
                                  char *text)
{
    uint8_t notes[1024];
    size_t size = segment->p_filesz < sizeof notes ? segment->p_filesz : sizeof notes;
    if (!read_at(file, notes, size, segment->p_offset))
        return false;

    for (struct reader reader = reader_of(bytes_of(notes, size)); reader_has_more(&reader);) {
        uint64_t name_size = reader_number(&reader, 4);
        uint64_t value_size = reader_number(&reader, 4);
        uint64_t type = reader_number(&reader, 4);
        struct bytes name = note_field_take(&reader, name_size);
        struct bytes value = note_field_take(&reader, value_size);
        if (type == NT_GNU_BUILD_ID && bytes_equal(name, bytes_of("GNU", sizeof "GNU")) &&
            value.size && value.size <= BUILD_ID_MAX_BYTES) {
            hex_format(value, text);
            return true;
        }
    }
    return false;
}

static bool elf_build_id_find(int fd, char *text)
{
    struct elf_file file = {fd};
    ssize_t got = read(fd, file.start, sizeof file.start);
    file.start_bytes = got > 0 ? (size_t)got : 0;
    Elf64_Ehdr header;
    if (!read_at(&file, &header, sizeof header, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!read_at(&file, &segment, sizeof segment, header.e_phoff + i * sizeof segment))
            return false;
        if (segment.p_type == PT_NOTE && segment_build_id_find(&file, &segment, text))
            return true;
    }
    return false;
}

static bool library_read(const char *path, char *text, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        bool transient = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        return FAIL(error, transient ? STATUS_IO : STATUS_TOOLCHAIN, "cannot open %s: %s", path,
                    error_describe(errno));
    }
    bool found = elf_build_id_find(fd, text);
    close(fd);
    return found || FAIL(error, STATUS_TOOLCHAIN,
                         "%s is not a 64-bit shared library with a build-id: reinstall it, or set "
                         "KCACHE_NVRTC to another toolkit",
                         path);
}

bool build_id_read(const char *first, const char *second, struct build_id *id, struct error *error)
{
    if (!library_read(first, id->text, error))
        return false;
    if (text_is_empty(second))
        return true;
    char *end = strchr(id->text, '\0');
    *end = '+';
    return library_read(second, end + 1, error);
}
