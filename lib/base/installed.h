/* Tells installed software from the user's own files. A package manager replaces a file whole, so
 * `stat` shows every change to an installed file. A user's file may also be written through a
 * mapping, or behind a file system's cache of attributes, and then only its content shows that. */
#pragma once

#include "lib/base/text.h"

/* Judges by the spelling of the path alone. */
static inline bool path_is_installed(const char *path)
{
    static const char *const folders[] = {
        "/usr/include/", "/usr/lib/",  "/usr/lib64/",      "/usr/libexec/",   "/usr/share/",
        "/usr/bin/",     "/lib/",      "/lib64/",          "/bin/",           "/nix/store/",
        "/opt/rh/",      "/opt/cuda/", "/usr/local/cuda/", "/usr/local/cuda-"};
    if (*path != '/')
        return false;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_after(path, folders[i]))
            return true;
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}
