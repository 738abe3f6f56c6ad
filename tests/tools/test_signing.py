"""With trusted keys, only what those keys signed is served from a remote, a seed or an import."""

import contextlib
import random
import shutil
import sqlite3
import subprocess
from pathlib import Path

import seaweed
from support import KCACHE, ToolTest, readable_bytes

FORMATS = Path(__file__).parents[1] / "formats"
COMPILE = ("compile", "k.cu", "-a", "compute_90")
SIGNATURE_START, SIGNATURE_BYTES = 4, 288


class SigningTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.machines = 0
        for name in ("farm", "next", "stranger"):
            key = self.root / f"{name}.key"
            self.call("openssl", "genpkey", "-algorithm", "ed25519", "-out", key)
            self.call("openssl", "pkey", "-in", key, "-pubout", "-out", key.with_suffix(".pem"))
        self.keys = self.root / "trusted.pem"
        self.trust("farm")

    def trust(self, *names):
        self.keys.write_text("".join((self.root / f"{name}.pem").read_text() for name in names))

    def new_machine(self, signer=None, trusts=False, **more):
        self.machines += 1
        env = {**self.machine(f"machine-{self.machines}"), **more}
        if signer:
            env["KCACHE_SIGNING_KEY"] = str(self.root / f"{signer}.key")
        if trusts:
            env["KCACHE_TRUSTED_KEYS"] = str(self.keys)
        return env

    def reader(self, **more):
        return self.new_machine(trusts=True, KCACHE_REMOTE_READ_ONLY="1", **more)

    def refused(self, env, why, *words):
        """A cached-only request fails, and says why."""
        result = self.kcache(*(words or COMPILE), "--cached-only", env=env, status=3)
        self.assertIn(why, result.stderr)

    def signer_of(self, name):
        return (self.root / f"{name}.pem").read_text().splitlines()[1]


class RemoteCases:
    def upload(self, signer, *words, **more):
        env = self.new_machine(signer, **more)
        self.kcache(*(words or COMPILE), env=env)
        self.kcache("stop", env=env)

    def test_signed_entry_is_served_and_says_who_signed_it(self):
        self.upload("farm")
        reader = self.reader()
        self.expect("remote", *COMPILE, env=reader)
        self.expect("hit", *COMPILE, env=reader)
        for command in (["ls"], ["show", "k.cu"], ["remote", "ls"]):
            (entry,) = self.kcache_json(*command, env=reader)
            self.assertEqual(entry["signer"], self.signer_of("farm"))
            self.assertEqual(entry.get("from", "remote"), "remote")
        self.assertIn("(remote) (signed by", self.kcache("ls", env=reader).stdout)
        self.expect("remote", *COMPILE, env=self.new_machine())

    def test_untrusted_entry_is_a_counted_miss_and_hides_no_good_one(self):
        for signer, why in ((None, "is not signed"), ("stranger", "not in KCACHE_TRUSTED_KEYS")):
            self.upload(signer, KCACHE_RECACHE="1")
            reader = self.reader()
            self.refused(reader, why)
            self.expect("compiled", *COMPILE, env=reader, note="untrusted")
            self.assertEqual(
                self.kcache_json("stats", env=reader)[0]["miss_causes"], {"untrusted": 2}
            )
            self.assertIn('"untrusted"} 2', self.kcache("stats", "--prometheus", env=reader).stdout)
        self.upload("farm", trusts=True)
        for signer in (None, "stranger"):
            self.upload(signer, KCACHE_RECACHE="1")
        self.expect("remote", *COMPILE, env=self.reader())


class S3(RemoteCases, SigningTest):
    @classmethod
    def setUpClass(cls):
        cls.port = seaweed.serve(cls)

    def setUp(self):
        super().setUp()
        self.env.update(seaweed.environment(self.port, self.root.name), KCACHE_REMOTE_TIMEOUT="1m")


class Folder(RemoteCases, SigningTest):
    def setUp(self):
        super().setUp()
        self.remote = self.root / "remote"
        self.env["KCACHE_REMOTE"] = str(self.remote)

    def objects(self):
        return set(self.remote.glob("v1/entry/*/*"))

    def test_no_changed_byte_of_a_signed_object_is_served(self):
        self.upload("farm")
        (path,) = self.objects()
        intact, reader, chance = path.read_bytes(), self.reader(), random.Random(30)
        body = SIGNATURE_START + SIGNATURE_BYTES
        # No part of the signature is shorter than eight bytes.
        places = [start + chance.randrange(8) for start in range(SIGNATURE_START, body, 8)]
        places += [0, body, body + 4, *chance.sample(range(body, len(intact)), 8)]
        for place in places:
            changed = bytearray(intact)
            changed[place] ^= 1 << chance.randrange(8)
            path.write_bytes(changed)
            self.refused(reader, "its entry in the remote")
        path.write_bytes(intact)
        self.expect("remote", *COMPILE, env=reader)

    def test_signature_holds_for_no_other_content(self):
        """Each forgery is a well-formed object, with a right checksum."""
        self.upload("farm")
        (path,) = self.objects()
        signature = path.read_bytes()[: SIGNATURE_START + SIGNATURE_BYTES]
        forgeries = []
        for signer, value, flags in (
            ("farm", 1001, ["-DOTHER"]),
            ("farm", 2, []),
            (None, 1001, []),
        ):
            before = self.objects()
            self.write("value.h", f"#define VALUE {value}\n")
            self.upload(signer, *COMPILE, *flags, KCACHE_RECACHE="1")
            (other,) = self.objects() - before
            whole = other.read_bytes()
            forgeries += [whole, signature + whole[len(signature) if signer else 0 :]]
            other.unlink()
        reader = self.reader()
        for forgery in forgeries:
            path.write_bytes(forgery)
            self.refused(reader, "its entry in the remote")

    def test_unsigned_entry_is_not_laundered(self):
        self.upload(None)
        farm = self.new_machine("farm")
        self.expect("remote", *COMPILE, "--label=k", env=farm)
        self.kcache("remote", "push", "--all", env=farm)
        self.refused(self.reader(), "is not signed")
        self.kcache("export", "--all", "laundered.kcache", env=farm)
        self.kcache("import", "laundered.kcache", env=self.reader(), status=1)

    def large_entry_upload(self):
        numbers = ", ".join(map(str, random.Random(1).choices(range(2**31), k=60_000)))
        self.write("large.cu", f"__device__ int table[] = {{{numbers}}};\n")
        large = ("compile", "large.cu", "-a", "compute_90")
        self.upload(None, *large)
        return large

    def test_signer_takes_no_unsigned_entry_that_it_cannot_store(self):
        farm = self.new_machine("farm", KCACHE_MAX_SIZE="400K")
        note = "this signer cannot store it] [not stored"
        self.expect("compiled", *self.large_entry_upload(), note=note, env=farm)

    def test_unsigned_entry_that_was_too_large_to_store_still_stops_the_signing_of_links(self):
        farm = self.new_machine("farm", KCACHE_MAX_SIZE="400K")
        keyless = {**farm, "KCACHE_SIGNING_KEY": ""}
        self.expect("remote", *self.large_entry_upload(), note="not stored", env=keyless)
        self.kcache("stop", env=farm)
        self.kcache("link", "k.cu", "-a", "sm_90", env=farm)
        self.kcache("stop", env=farm)
        entries = self.kcache_json("remote", "ls")
        self.assertEqual(sorted(bool(entry["signer"]) for entry in entries), [False, False, True])

    def test_what_is_made_from_an_unsigned_entry_is_not_signed(self):
        link = ("link", "k.cu", "-a", "sm_90")
        self.upload(None, *link)
        self.write("more.cu", "__device__ int more() { return 1; }\n")
        self.upload("farm", *link, "more.cu")
        entries = self.kcache_json("remote", "ls")
        self.assertEqual([entry["name"] for entry in entries if entry["signer"]], ["more.cu"])

    def test_verified_entry_is_signed_again_for_rotation(self):
        self.upload("farm")
        successor = self.new_machine("next", trusts=True)
        self.expect("remote", *COMPILE, env=successor)
        self.kcache("remote", "push", "--all", env=successor)
        self.trust("next")
        self.expect("remote", *COMPILE, env=self.reader())

    def test_revoked_key_is_no_longer_served_from_the_store(self):
        self.upload("farm")
        self.trust("farm", "next")
        reader = self.reader()
        for outcome in ("remote", "hit", "hit"):
            self.expect(outcome, *COMPILE, env=reader)
        self.assertGreater(len(list(Path(reader["KCACHE_DIR"], "published").iterdir())), 1)
        self.trust("next")
        self.refused(reader, "not in KCACHE_TRUSTED_KEYS")
        self.kcache("stop", env=reader)
        self.refused(reader, "not in KCACHE_TRUSTED_KEYS")
        self.expect("compiled", *COMPILE, env=reader, note="untrusted")
        self.expect("hit", *COMPILE, env=reader)

    def test_entry_from_before_the_setting_is_served_only_if_it_is_own_or_signed(self):
        self.upload(None)
        self.upload("farm", *COMPILE, "-DSIGNED")
        env = self.new_machine()
        for flags in ([], ["-DSIGNED"], ["-DOWN"]) * 2:
            self.kcache(*COMPILE, *flags, env=env)
        env.update(KCACHE_TRUSTED_KEYS=str(self.keys), KCACHE_REMOTE="")
        self.refused(env, "is not signed")
        for flag in ("-DSIGNED", "-DOWN"):
            self.expect("hit", *COMPILE, flag, env=env)

    def test_recache_compiles_and_replaces_the_entry(self):
        self.upload(None)
        farm = self.new_machine("farm")
        self.expect("remote", *COMPILE, env=farm)
        self.expect("compiled", *COMPILE, env={**farm, "KCACHE_RECACHE": "1"}, note="recache")
        self.assertEqual([entry["from"] for entry in self.kcache_json("ls", env=farm)], ["here"])
        self.kcache("stop", env=farm)
        self.expect("remote", *COMPILE, env=self.reader())

    def test_tools_are_signed_too(self):
        call = ("nvcc", "-ptx", "k.cu", "-o", "k.ptx")
        self.upload(None, *call)
        self.expect("compiled", *call, env=self.reader(), note="untrusted")
        self.upload("farm", *call, trusts=True)
        self.expect("remote", *call, env=self.reader())

    def test_private_key_stays_in_its_file(self):
        self.upload("farm")
        secret = (self.root / "farm.key").read_text().splitlines()[1].encode()
        farm = self.new_machine("farm")
        shown = "".join(self.kcache(word, env=farm).stdout for word in ("config", "doctor"))
        files = [path for path in self.root.rglob("*") if path.is_file() and path.suffix != ".key"]
        for content in (shown.encode(), readable_bytes(self.remote), *map(Path.read_bytes, files)):
            self.assertNotIn(secret, content)


class Bundles(SigningTest):
    def export(self, signer, name, *flags):
        farm = self.new_machine(signer)
        for label in ("one", "two"):
            self.kcache(*COMPILE, f"-D{label}", f"--label={label}", env=farm)
        self.kcache("export", "--all", name, *flags, env=farm)
        return str(self.folder / name)

    def change(self, path, script):
        with contextlib.closing(sqlite3.connect(path)) as bundle:
            bundle.executescript(script)

    def assert_refused(self, bundle, why):
        reader = self.new_machine(trusts=True)
        self.assertIn(why, self.kcache("import", bundle, env=reader, status=1).stderr)
        self.assertEqual(self.kcache_json("ls", env=reader), [])
        self.kcache("verify", bundle, env=reader, status=1)
        return {**reader, "KCACHE_SEEDS": bundle}

    def test_signed_bundle_is_served_and_imported_however_it_is_stripped(self):
        for number, strip in enumerate(([], ["--strip=source"], ["--strip=source,logs"])):
            bundle = self.export("farm", f"{number}.kcache", *strip)
            seeded = self.new_machine(trusts=True, KCACHE_SEEDS=bundle)
            self.expect("seed", *COMPILE, "-Done", "--cached-only", env=seeded)
            self.assertIn("1001", self.kcache("get", "@two", "--emit=ptx", env=seeded).stdout)
            self.assertIn("signed by", self.kcache("verify", bundle, env=seeded).stdout)
            reader = self.new_machine(trusts=True)
            self.kcache("import", bundle, env=reader)
            self.expect("hit", *COMPILE, "-Dtwo", "--cached-only", env=reader)
            self.assertEqual(self.kcache_json("show", "@one", env=reader)[0]["from"], "bundle")
        self.trust("next")
        self.kcache("get", "@one", "--emit=ptx", env=reader, status=3)

    def test_untrusted_bundle_is_refused_whole_and_works_without_the_setting(self):
        for signer, why in ((None, "is not signed"), ("stranger", "not in KCACHE_TRUSTED_KEYS")):
            bundle = self.export(signer, f"{signer}.kcache")
            self.refused(self.assert_refused(bundle, why), why, *COMPILE, "-Done")
            self.expect("seed", *COMPILE, "-Done", env=self.new_machine(KCACHE_SEEDS=bundle))

    def test_one_unsigned_entry_spoils_an_import(self):
        bundle = self.export("farm", "b.kcache")
        self.change(bundle, "DELETE FROM provenances WHERE entry = 2")
        self.expect("seed", *COMPILE, "-Done", env=self.assert_refused(bundle, "is not signed"))

    def test_bundle_cannot_claim_to_be_the_readers_own(self):
        bundle = self.export(None, "b.kcache")
        self.change(bundle, "UPDATE provenances SET arrival = 1")
        self.refused(self.assert_refused(bundle, "not signed"), "not signed", *COMPILE, "-Done")

    def test_label_cannot_be_moved(self):
        bundle = self.export("farm", "b.kcache")
        mover = self.new_machine()
        self.kcache("import", bundle, env=mover)
        self.kcache(*COMPILE, "-Dtwo", "--label=one", env=mover)
        self.kcache("export", "--all", "moved.kcache", env=mover)
        moved = str(self.folder / "moved.kcache")
        stolen = (
            f"ATTACH '{bundle}' AS old; UPDATE provenances SET signature ="
            " (SELECT signature FROM old.provenances WHERE label = 'one') WHERE label = 'one'"
        )
        for script in ("", stolen):
            self.change(moved, script)
            seeded = self.assert_refused(moved, "label")
            self.kcache("get", "@one", "--emit=ptx", env=seeded, status=3)
            self.kcache("get", "@two", "--emit=ptx", env=seeded)

    def test_no_part_of_an_entry_can_be_swapped(self):
        bundle = self.export("farm", "b.kcache")
        for column in ("request", "source", "manifest", "artifact"):
            copy = shutil.copy(bundle, self.folder / f"{column}.kcache")
            other = "artifact" if column in ("source", "manifest") else column
            swap = f"UPDATE entries SET {column} = (SELECT {other} FROM entries WHERE id = 2)"
            self.change(copy, f"{swap} WHERE id = 1")
            self.assert_refused(str(copy), "entry")

    def test_blob_is_not_unpacked_past_the_signed_size(self):
        bundle = self.export("farm", "b.kcache")
        size = 200 << 20
        (self.root / "zeros").write_bytes(b"")
        self.call("truncate", "-s", size, self.root / "zeros")
        bomb = subprocess.check_output(["zstd", "-c", self.root / "zeros"]).hex()
        artifacts = "hash IN (SELECT artifact FROM entries)"
        self.change(bundle, f"UPDATE blobs SET data = x'{bomb}', size = {size} WHERE {artifacts}")
        seeded = self.assert_refused(bundle, "entry")
        self.refused(seeded, "is not what was signed", *COMPILE, "-Done")
        (status,) = self.kcache_json("status", env=seeded)
        peak = Path(f"/proc/{status['pid']}/status").read_text().split("VmHWM:")[1].split()[0]
        self.assertLess(int(peak) << 10, size)

    def test_rotation_reaches_a_store_that_has_the_entries(self):
        self.trust("farm", "next")
        reader = self.new_machine(trusts=True)
        for signer in ("farm", "next"):
            self.kcache("import", self.export(signer, f"{signer}.kcache"), env=reader)
        self.trust("next")
        self.kcache("get", "@one", "--emit=ptx", env=reader)

    def test_unsigned_label_is_never_signed_or_trusted_later(self):
        unsigned, signed = (
            self.export(None, "unsigned.kcache"),
            self.export("farm", "signed.kcache"),
        )
        renamer = self.new_machine()
        self.kcache(*COMPILE, "-Done", "--label=prod", env=renamer)
        self.kcache("export", "--all", unsigned, "--replace", env=renamer)
        for rebuilds in (False, True):
            env = self.new_machine()
            if rebuilds:
                self.kcache(*COMPILE, "-Done", env=env)
            self.kcache("import", unsigned, env=env)
            if rebuilds:
                self.kcache("prewarm", "--from-cache", "-a", "compute_90,compute_80", env=env)
            env.update(KCACHE_TRUSTED_KEYS=str(self.keys), KCACHE_SEEDS=signed)
            for arch in ("compute_90", "compute_80"):
                self.kcache("get", "@prod", "--emit=ptx", "-a", arch, env=env, status=3)
            env["KCACHE_SIGNING_KEY"] = str(self.root / "farm.key")
            self.kcache("export", "--all", "out.kcache", "--replace", env=env)
            reader = self.new_machine(trusts=True, KCACHE_SEEDS="out.kcache")
            self.kcache("get", "@prod", "--emit=ptx", "-a", "compute_90", env=reader, status=3)

    def test_row_that_a_walk_would_pass_over_is_refused(self):
        for row in (0, -1):
            bundle = self.export("farm", f"{row + 1}.kcache")
            self.change(bundle, f"UPDATE entries SET id = {row} WHERE id = 2")
            self.assert_refused(bundle, "")

    def test_unsigned_columns_select_no_code(self):
        bundle, other = self.export("farm", "b.kcache"), self.write("other.cu", "// other\n")
        self.change(bundle, f"UPDATE entries SET origin = '{other}'")
        seeded = self.new_machine(trusts=True, KCACHE_SEEDS=bundle)
        self.kcache("get", "other.cu", "--emit=ptx", env=seeded, status=3)
        decoy = shutil.copy(bundle, self.folder / "decoy.kcache")
        self.change(decoy, "UPDATE entries SET source = manifest; DELETE FROM provenances")
        seeded["KCACHE_SEEDS"] = f"{decoy}:{bundle}"
        source = self.kcache("get", "@one", "--emit=source", env=seeded, status=None).stdout
        self.assertIn(source, ("", self.read("k.cu").decode()))

    def test_forged_signature_names_no_signer(self):
        bundle = self.export("farm", "b.kcache")
        forged = f"CAST(substr(signature, 1, 48) || zeroblob({SIGNATURE_BYTES - 48}) AS BLOB)"
        self.change(bundle, f"UPDATE provenances SET signature = {forged}")
        self.assertEqual([entry["signer"] for entry in self.kcache_json("ls", bundle)], [None] * 2)

    def test_earlier_releases_open_as_unsigned(self):
        for release in ("1", "1.1"):
            bundle = str(FORMATS / release / "whole.kcache")
            self.assert_refused(bundle, "is not signed")
            self.kcache("import", bundle, env=self.new_machine())


class KeyFiles(SigningTest):
    def test_bad_trusted_keys_are_an_error_for_every_command(self):
        good = self.keys.read_text()
        self.call("openssl", "genpkey", "-algorithm", "ed448", "-out", "other.key")
        other_kind = self.call("openssl", "pkey", "-in", "other.key", "-pubout").stdout
        private = (self.root / "farm.key").read_text()
        env = self.new_machine(trusts=True)
        for text in ("", "# none\n", good[:50], good + good[:50], other_kind, private, None):
            self.keys.unlink() if text is None else self.keys.write_text(text)
            for words in (
                COMPILE,
                ["exec", "true"],
                ["exec", "--env"],
                ["import", FORMATS / "1/whole.kcache"],
            ):
                result = self.call(KCACHE, *words, env=env, status=None)
                self.assertNotEqual(result.returncode, 0, (text, words))
                self.assertIn("KCACHE_TRUSTED_KEYS", result.stderr)

    def test_key_files_are_read_as_people_save_them(self):
        def resave(path):
            text = "\ufeff# Zo\u00eb's key\n\n" + path.read_text().replace("\n", " \n  ")
            path.write_bytes(text.replace("\n", "\r\n").encode())

        resave(self.keys)
        resave(self.root / "farm.key")
        farm = self.new_machine("farm")
        self.kcache(*COMPILE, env=farm)
        self.kcache("export", "--all", "b.kcache", env=farm)
        self.kcache("import", "b.kcache", env=self.new_machine(trusts=True))

    def test_bad_signing_key_is_refused(self):
        farm, key = self.new_machine("farm"), self.root / "farm.key"
        self.kcache(*COMPILE, env=farm)
        export = ("export", "--all", "b.kcache")
        key.chmod(0o640)
        self.assertIn("chmod 600", self.kcache(*export, env=farm, status=None).stderr)
        key.chmod(0o600)
        key.write_text(self.keys.read_text())
        self.assertIn("openssl genpkey", self.kcache(*export, env=farm, status=1).stderr)
        self.assertFalse((self.folder / "b.kcache").exists())
