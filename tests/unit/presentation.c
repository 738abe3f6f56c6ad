/* Tests how text is prepared for people to read: escapes, diffs and logs. */
#include "cli/output/diff.h"
#include "client/files/path_map.h"
#include "lib/base/printable.h"
#include "tests/support/test.h"

TEST(control_characters_and_broken_utf8_are_escaped)
{
    const char *text = "caf\xc3\xa9\t\x1b[2J\xc2\x9b\xe9\xc0\xaf\n";
    ck_assert_str_eq(printable_line(&scratch, text),
                     "caf\xc3\xa9\\x09\\x1b[2J\\xc2\\x9b\\xe9\\xc0\\xaf\\x0a");
    ck_assert_str_eq(printable_lines(&scratch, "a\tb\r\nc\rd"), "a\tb\r\nc\\x0dd");
    ck_assert_str_eq(printable_utf8(&scratch, "\x1b\xe2\x82"), "\x1b\\xe2\\x82");
}

TEST(diff_shows_each_change_and_nothing_between)
{
    const char *diff =
        diff_short(&scratch, bytes_of_text("a\nb\nc\nd\ne\n"), bytes_of_text("a\nB\nc\ne\nf"));
    ck_assert_str_eq(diff,
                     "@@ line 2\n-b\n+B\n@@ line 4\n-d\n@@ line 5\n+f (no newline at the end)\n");
}

TEST(diff_makes_a_change_of_line_ends_visible)
{
    ck_assert_str_eq(diff_short(&scratch, bytes_of_text("a\n"), bytes_of_text("a\r\n")),
                     "@@ line 1\n-a\n+a (CRLF)\n");
}

TEST(log_gets_real_paths_but_quoted_source_stays)
{
    struct root root = {"/<include1>", {(const char *[]){"../inc"}, 1}};
    struct path_map paths = {.base = "src/", .has_fixed_names = true, .list = {&root, 1}};
    struct dependency header = {"a.h", PATH_FILE};
    const char *log =
        path_map_translate_log(&scratch, &paths, "k.cu", &(struct manifest){{&header, 1}},
                               "./a.h(2): error: x (declared at line 1 of /<include1>/b.h)\n"
                               "  #include \"a.h\" // k.cu(3)\n"
                               "1 error detected in the compilation of \"k.cu\".\n");
    ck_assert_str_eq(log, "src/a.h(2): error: x (declared at line 1 of ../inc/b.h)\n"
                          "  #include \"a.h\" // k.cu(3)\n"
                          "1 error detected in the compilation of \"src/k.cu\".\n");
}
