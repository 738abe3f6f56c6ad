"""A setting that forbids something is not undone by a typing mistake."""

from support import BUILD, ToolTest, needs_hook

MISTAKES = (  # The config file, the environment, and what the message names.
    ("cached_only = all\nmax_size = 10 gigs\n", {}, "max_size"),
    ("max_size = 10 gigs\ncached_only = all\n", {}, "max_size"),
    ("cached_only = all\n", {"KCACHE_COMPILE_TIMEOUT": "5 mintues"}, "KCACHE_COMPILE_TIMEOUT"),
    ("cached_only all\n", {}, "line 1"),
    ("cached_onyl = all\n", {}, "did you mean 'cached_only'"),
    ("Cache Only = all\n", {}, "did you mean 'cached_only'"),
    ("", {"KCACHE_CACHED_ONLY": "al"}, "KCACHE_CACHED_ONLY"),
    ("", {"KCACHE_CACHE_ONLY": "all"}, "did you mean KCACHE_CACHED_ONLY"),
    ("", {"kcache_cached_only": "all"}, "did you mean KCACHE_CACHED_ONLY"),
    ("", {"KCAHCE_CACHED_ONLY": "all"}, "did you mean KCACHE_CACHED_ONLY"),
)


class Settings(ToolTest):
    def mistakes(self):
        for config, env, cause in MISTAKES:
            yield {"KCACHE_CONFIG": str(self.write("config", config)), **env}, cause

    def test_nvcc_is_refused_if_cached_only_mode_was_meant(self):
        for env, cause in self.mistakes():
            self.assertIn(cause, self.kcache("nvcc", "-ptx", "k.cu", env=env, status=1).stderr)
            self.assertFalse((self.folder / "k.ptx").exists())

    @needs_hook
    def test_preloaded_hook_refuses_nvcc_too(self):
        for env, cause in self.mistakes():
            env["LD_PRELOAD"] = str(BUILD / "lib/libkcache-hook.so")
            self.assertIn(cause, self.call(self.nvcc, "-ptx", "k.cu", env=env, status=1).stderr)
            self.assertFalse((self.folder / "k.ptx").exists())

    def test_any_other_invalid_setting_lets_nvcc_run_and_says_so(self):
        run = self.kcache("nvcc", "-ptx", "k.cu", env={"KCACHE_MAX_SIZE": "much"})
        self.assertIn("the cache is not used, because KCACHE_MAX_SIZE", run.stderr)
        self.assertIn(b"1001", self.read("k.ptx"))

    def test_invalid_setting_lets_gcc_run_and_says_so(self):
        self.write("f.c", "int f;")
        for env, cause in self.mistakes():
            self.assertIn(cause, self.kcache("gcc", "-c", "f.c", env=env).stderr)

    def test_mistyped_read_only_uploads_nothing(self):
        remote = self.root / "remote"
        for name in ("KCACHE_REMOTE_READONLY", "KCACHE_READ_ONLY", "KCACHE_REMOTE_RAED_ONLY"):
            env = {"KCACHE_REMOTE": str(remote), name: "1"}
            run = self.kcache("compile", "k.cu", "-a", "90", env=env, status=1)
            self.assertIn("did you mean KCACHE_REMOTE_READ_ONLY", run.stderr)
        self.assertFalse(remote.exists())

    def test_names_of_other_programs_and_later_releases_are_no_mistake(self):
        env = {"CCACHE_READONLY": "1", "KCACHE_LATER_FEATURE": "1", "KUBE_SKIP": "1"}
        env["KCACHE_CONFIG"] = str(self.write("config", "later_feature = 1\n"))
        self.assertIn("compiled", self.kcache("compile", "k.cu", "-a", "90", env=env).stdout)

    @needs_hook
    def test_relative_paths_mean_the_same_to_a_tool_in_another_folder(self):
        self.write("build/f.c", "int f;\n")
        self.write("config", "log = relative-log\n")
        build = ["sh", "-c", "cd build && gcc -c f.c"]
        self.kcache("exec", *build)
        self.kcache("export", "--all", "f.kcache")
        self.addCleanup(self.kcache, "stop", env={"KCACHE_DIR": "other"})
        env = {"KCACHE_DIR": "other", "KCACHE_CONFIG": "config", "KCACHE_LOG": ""}
        self.kcache("exec", *build, env={**env, "KCACHE_SEEDS": "f.kcache"})
        self.kcache("clear", env=env)
        self.kcache("exec", "--set", "seeds=f.kcache", *build, env=env)
        self.assertEqual(self.read("relative-log").count(b": seed "), 2)
        self.assertFalse((self.folder / "build/other").exists())
