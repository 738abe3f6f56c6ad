/* Lets a program that was built with AddressSanitizer start under `kcache exec`. */

/* The sanitizer's runtime refuses to start behind a preloaded library, which could have its own
 * malloc. The hook has none. The runtime takes its default options from this function. */
__attribute__((visibility("default"))) const char *
sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}
