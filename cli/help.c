/* Prints the help and the man page of `kcache` from the tables of commands, flags and settings. */
#include "cli/command_table.h"

#include <stdlib.h>

#define STATUS_HELP "0 success, 1 failure, 2 usage, 3 not cached."

static void default_print(FILE *stream, const struct setting *setting)
{
    if (*setting->fallback && !text_equal(setting->fallback, "0"))
        fprintf(stream, " (default %s)", setting->fallback);
    fputc('\n', stream);
}

void overview_print(FILE *stream)
{
    fputs("Usage: kcache COMMAND [ARGUMENT...]\n\nA cache of compiled CUDA kernels.\n\nCommands:\n",
          stream);
    for (const struct command_info *info = command_table; info->name; info++)
        fprintf(stream, "  %-8s %s\n", info->name, info->summary);
    fputs("\nEnvironment:\n", stream);
    for (const struct setting *setting = setting_table; setting < setting_table + SETTING_TOTAL;
         setting++) {
        fprintf(stream, "  %-26s %s", setting->variable, setting->help);
        default_print(stream, setting);
    }
    fputs("\nExit status: " STATUS_HELP "\n"
          "\nExample:\n  kcache exec python train.py\n"
          "\nEach command has its own --help, but a compiler gives its own.\n",
          stream);
}

void help_print(FILE *stream, const struct command_info *info)
{
    fprintf(stream, "Usage: kcache %s%s%s%s\n\n%s.\n%s", info->name,
            info->run ? " [OPTION...]" : "", *info->operands ? " " : "", info->operands,
            info->summary, info->help);
    if (info->run) {
        fputs("\nOptions:\n", stream);
        arguments_describe(stream, command_info_flags(info));
    }
    fprintf(stream, "\nExample:\n  %s\n", info->example);
}

static void roff_print(const char *text)
{
    for (const char *letter = text; *letter; letter++) {
        if (letter == text || letter[-1] == '\n')
            fputs("\\&", stdout);
        const char *escape = *letter == '-'    ? "\\-"
                             : *letter == '\\' ? "\\e"
                             : *letter == '\'' ? "\\(aq"
                                               : NULL;
        fputs(escape ? escape : (char[]){*letter, '\0'}, stdout);
    }
}

void manual_print(void)
{
    puts(".TH KCACHE 1 \"\" \"kcache " KCACHE_RELEASE "\"\n.SH NAME\n"
         "kcache \\- a cache of compiled CUDA kernels\n.SH SYNOPSIS\n"
         ".B kcache\n.I COMMAND\n.RI [ ARGUMENT ...]\n.SH COMMANDS");
    for (const struct command_info *info = command_table; info->name; info++) {
        char *text = NULL;
        size_t size;
        FILE *stream = open_memstream(&text, &size);
        if (!stream)
            abort();
        help_print(stream, info);
        fclose(stream);
        printf(".SS %s\n.nf\n", info->name);
        roff_print(text);
        puts(".fi");
        free(text);
    }
    puts(".SH ENVIRONMENT\nEach is also a key of the config file, in lower case and without "
         "KCACHE_.\n"
         "That file is KCACHE_CONFIG, or else ~/.config/kcache/config.");
    for (const struct setting *setting = setting_table; setting < setting_table + SETTING_TOTAL;
         setting++) {
        printf(".TP\n.B %s\n", setting->variable);
        roff_print(setting->help);
        default_print(stdout, setting);
    }
    puts(".SH EXIT STATUS\n" STATUS_HELP "\n.SH SEE ALSO\n.BR libkcache (3),\n.BR kcached (8)");
}
