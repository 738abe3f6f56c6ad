#include "lib/base/printable.h"

#include "lib/base/buffer.h"
#include "lib/base/clock.h"

#include <stdio.h>

/* Decodes the UTF-8 character at `text`. Returns its length, or 0 if it is malformed. */
static size_t character_read(const uint8_t *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;

    size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    *code &= 0xffU >> (length + 1);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= smallest[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

/* `allowed` lists the control characters to keep. NULL keeps them all. */
static const char *text_escape(struct arena *arena, const char *text, const char *allowed)
{
    struct buffer result = {0};
    while (*text) {
        uint32_t code;
        size_t length = character_read((const uint8_t *)text, &code);
        bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
        bool stays = !control || !allowed || strchr(allowed, (int)code) ||
                     (*allowed && text_after(text, "\r\n"));
        if (length && stays) {
            buffer_append(&result, text, length);
            text += length;
        } else {
            char escaped[sizeof "\\xff"];
            snprintf(escaped, sizeof escaped, "\\x%02x", (uint8_t)*text++);
            buffer_append_text(&result, escaped);
        }
    }
    return buffer_finish_text(&result, arena);
}

const char *printable_line(struct arena *arena, const char *text)
{
    return text_escape(arena, text, "");
}

const char *printable_lines(struct arena *arena, const char *text)
{
    return text_escape(arena, text, "\t\n");
}

const char *printable_utf8(struct arena *arena, const char *text)
{
    return text_escape(arena, text, NULL);
}

struct date_text printable_date(uint64_t microseconds)
{
    struct date_text result = {""};
    time_t seconds = (time_t)(microseconds / SECOND);
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

struct date_text printable_now(void)
{
    return printable_date(clock_date());
}
