/* The part of the driver's double that keeps a cache folder, with the calls and the format that
 * docs/driver.md describes. tests/tools/test_gpu.py checks the same things against a real driver.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_TEXT 256

struct __attribute__((packed)) file {
    uint32_t version;
    uint64_t input_size, output_size, checksum;
    char text[2 * MAX_TEXT];
};

static uint64_t hash_of(const char *text)
{
    uint64_t hash = 14695981039346656037U;
    while (*text)
        hash = (hash ^ (uint8_t)*text++) * 1099511628211U;
    return hash;
}

/* Returns true if the input had to be compiled. `cut` bytes of a new file are not written. */
__attribute__((visibility("default"))) bool fake_compile(const char *input, size_t cut);
bool fake_compile(const char *input, size_t cut)
{
    if (getenv("CUDA_CACHE_DISABLE"))
        return true;
    struct file made = {'A', strlen(input), strlen("code"), hash_of(input)};
    size_t size = sizeof made - sizeof made.text +
                  (size_t)snprintf(made.text, sizeof made.text, "%.*scode", MAX_TEXT, input);
    char name[17];
    char path[4096];
    snprintf(name, sizeof name, "%016jx", (uintmax_t)hash_of(input));
    int length = snprintf(path, sizeof path, "%s/%c/%c/%s", getenv("CUDA_CACHE_PATH"), name[0],
                          name[1], name + 2);

    struct file found = {0};
    FILE *stream = fopen(path, "rb");
    bool is_hit = stream && fread(&found, 1, sizeof found, stream) == size &&
                  memcmp(&found, &made, size) == 0;
    if (stream)
        fclose(stream);
    if (is_hit)
        return false;

    for (int i = 1; i < length; i++) {
        if (path[i] != '/')
            continue;
        path[i] = '\0';
        mkdir(path, 0700);
        path[i] = '/';
    }
    stream = fopen(path, "wb");
    if (stream) {
        fwrite(&made, 1, size - cut, stream);
        fclose(stream);
    }
    return true;
}
