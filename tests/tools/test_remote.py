"""The remote agrees with what its services document, and refuses to be unsafe."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
import unittest
import urllib.parse

from bucket import Bucket, serve
from support import KCACHE, ToolTest

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
ROLE = {"AccessKeyId": "ROLE", "SecretAccessKey": "secret", "Expiration": "2099-01-01T00:00:00Z"}
# This address is reserved for documentation. It exists only in a test's own network namespace.
OTHER_HOST = "192.0.2.1"


class RemoteTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.env = {
            name: value
            for name, value in self.env.items()
            if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
        }

    def s3(self, handler, host="127.0.0.1"):
        server = serve(self, handler, host)
        self.env.update(KCACHE_REMOTE="s3://bucket/prefix", AWS_ENDPOINT_URL=server.url)
        return server

    def branch(self, value):
        """Each branch has the same source with another header, so all share one index."""
        self.write(f"{value}/value.h", f"#define VALUE {value}\n")
        self.write(f"{value}/m.yaml", "{archs: compute_90, kernels: [{source: k.cu}]}")
        shutil.copy(self.folder / "k.cu", self.folder / str(value))
        return ["prewarm", f"{value}/m.yaml"]

    def upload(self, value, status=0, **env):
        env.update(self.machine(f"writer-{value}"))
        return self.kcache(*self.branch(value), env=env, status=status).stderr

    def upload_start(self, value):
        env = self.machine(f"writer-{value}")
        return self.start(KCACHE, *self.branch(value), env=env)

    def assert_shared(self, *values):
        for value in values:
            self.kcache("clear")
            folder = self.folder / str(value)
            self.expect("remote", "compile", "k.cu", "-a", "compute_90", cwd=folder)


class Writes(RemoteTest):
    def test_slow_upload_does_not_hide_a_faster_one(self):
        held, released = threading.Event(), threading.Event()

        class Service(Bucket):
            def intercept(self):
                if self.command == "PUT" and "/index/" in self.path and not held.is_set():
                    held.set()
                    released.wait()

        self.s3(Service)
        self.env["KCACHE_REMOTE_TIMEOUT"] = "5m"
        slow = self.upload_start(1)
        held.wait()
        self.upload(2)
        released.set()
        self.finish(slow)
        self.assert_shared(1, 2)

    def test_uploads_to_a_folder_at_once_are_all_found(self):
        self.env["KCACHE_REMOTE"] = str(self.root / "remote")
        self.upload(0)
        (index,) = (self.root / "remote").glob("v1/index/*/*")
        index.with_suffix(".lock").touch()  # A machine died while it held the lock.
        for upload in [self.upload_start(value) for value in range(1, 5)]:
            self.finish(upload)
        self.assert_shared(*range(5))
        self.assertEqual(list(index.parent.iterdir()), [index])

    def test_server_that_refuses_conditions_still_takes_uploads(self):
        for value, status in enumerate((400, 412, 501)):

            class Service(Bucket):
                def write(self, status=status):
                    if self.headers["If-Match"] or self.headers["If-None-Match"]:
                        return self.refuse(status, "NotImplemented")
                    return super().write()

            self.s3(Service)
            self.upload(value)
            self.upload(value + 10)
            self.assert_shared(value, value + 10)

    def test_write_is_repeated_after_the_services_own_errors(self):
        errors = [(400, "RequestTimeout"), (409, "ConditionalRequestConflict"), (408, "")]
        throttled = []

        class Service(Bucket):
            def write(self):
                if errors:
                    return self.refuse(*errors.pop())
                if "/index/" in self.path:
                    throttled.append(time.monotonic())
                    if throttled[-1] - throttled[0] < 1:
                        return self.refuse(429, "TooManyRequests")
                return super().write()

        self.s3(Service)
        self.upload(1, **KEYS)
        self.assert_shared(1)
        self.assertEqual(len(throttled), 2)

    def test_folders_are_made_on_a_webdav_share(self):
        folders = {"/share"}

        class Share(Bucket):
            def intercept(self):
                path = self.path.rstrip("/")
                if self.command != "GET" and os.path.dirname(path) not in folders:
                    return self.reply(409)
                if self.command == "MKCOL":
                    status = 405 if path in folders else 201
                    folders.add(path)
                    return self.reply(status)
                return False

        url = serve(self, Share).url
        self.env["KCACHE_REMOTE"] = f"{url}/share/team/kernels"
        self.upload(1)
        self.assert_shared(1)
        self.assertIn("MKCOL did not", self.upload(2, 1, KCACHE_REMOTE=f"{url}/absent"))


class Platform(Bucket):
    """A bucket that takes only the role's requests, with STS and a container's agent beside it."""

    def intercept(self):
        if self.path == "/agent":
            if self.headers["Authorization"] != "identity":
                return self.reply(401)
            return self.reply(200, json.dumps({**ROLE, "Token": "session"}).encode())
        if self.command == "POST":
            form = dict(urllib.parse.parse_qsl(self.body.decode()))
            asked = [form[name] for name in ("Action", "RoleArn", "WebIdentityToken")]
            if asked != ["AssumeRoleWithWebIdentity", "arn:role/a+b", "identity"]:
                return self.refuse(400, "InvalidIdentityToken")
            fields = {**ROLE, "SessionToken": "session"}
            return self.reply(200, "".join(f"<{n}>{v}</{n}>" for n, v in fields.items()).encode())
        signed = "Credential=ROLE/" in self.headers.get("Authorization", "")
        if not signed or self.headers["x-amz-security-token"] != "session":
            return self.refuse(403, "AccessDenied")
        return False


def role_variables(url, token_file):
    agent = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/agent"}
    return (
        {"AWS_WEB_IDENTITY_TOKEN_FILE": token_file, "AWS_ROLE_ARN": "arn:role/a+b"},
        {**agent, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token_file},
        {**agent, "AWS_CONTAINER_AUTHORIZATION_TOKEN": "identity"},
    )


class Roles(RemoteTest):
    def test_platforms_variables_give_the_role_with_no_setting(self):
        server = self.s3(Platform)
        token = str(self.write("token", "identity\n"))
        for value, env in enumerate(role_variables(server.url, token)):
            server.requests.clear()
            self.upload(value, **env)
            asked = [path for _, path, _ in server.requests if "/bucket/" not in path]
            self.assertEqual(len(asked), 1, env)

    def test_failure_names_its_cause(self):
        server = self.s3(Platform)
        identity, agent, _ = role_variables(server.url, str(self.write("token", "expired")))
        for value, (env, cause) in enumerate(
            (
                ({}, "unsigned.*KCACHE_REMOTE_CREDENTIALS"),
                (identity, "AWS_ROLE_ARN, gave no credentials, but HTTP 400 InvalidIdentityToken"),
                ({**identity, "AWS_WEB_IDENTITY_TOKEN_FILE": "absent"}, "TOKEN_FILE: .*absent"),
                (agent, "FULL_URI gave no credentials, but HTTP 401"),
                ({**identity, **KEYS}, "check the credentials"),
            )
        ):
            self.assertRegex(self.upload(value, 1, **env), cause)


class Refusals(RemoteTest):
    def test_folder_that_every_user_may_write_to_is_refused(self):
        remote = self.root / "remote"
        self.env["KCACHE_REMOTE"] = str(remote)
        self.upload(1)
        (entry,) = remote.glob("v1/entry/*/*")
        for path in (remote, remote / "v1", entry.parent, entry):
            mode = path.stat().st_mode
            path.chmod(mode | 0o1002)
            self.kcache("stop")
            self.kcache("clear", env={"KCACHE_REMOTE": ""})
            run = self.expect(
                "compiled", "compile", "k.cu", "-a", "compute_90", cwd=self.folder / "1"
            )
            self.assertIn(f"{path} is writable by every user", run.stderr)
            self.assertIn(f"chmod -R o-w {remote}", run.stderr)
            self.kcache("stop")
            path.chmod(mode)

        shutil.rmtree(remote / "v1")
        remote.chmod(0o1777)
        self.assertIn("writable by every user", self.upload(2, 1))
        self.assertEqual(list(remote.iterdir()), [])

    def test_secret_for_loopback_does_not_go_through_a_proxy(self):
        proxy, server = serve(self, Bucket), serve(self, Bucket)
        self.upload(1, KCACHE_REMOTE=server.url, KCACHE_REMOTE_TOKEN="t", http_proxy=proxy.url)
        self.assertEqual(proxy.requests, [])
        self.assertEqual({each[2]["Authorization"] for each in server.requests}, {"Bearer t"})

    @unittest.skipUnless(os.geteuid() == 0 or os.environ.get("CI"), "a namespace needs root")
    def test_secret_is_not_sent_in_clear_to_another_host(self):
        if not os.environ.get("IN_OWN_NETWORK"):
            setup = f'ip link set lo up; ip address add {OTHER_HOST} dev lo; exec "$@"'
            again = ["sh", "-ec", setup, "sh", sys.executable, "-B", "-m", "unittest", self.id()]
            env = {**os.environ, "IN_OWN_NETWORK": "1"}
            subprocess.run(["unshare", "--net", *again], env=env, check=True)
            return
        server = self.s3(Bucket, OTHER_HOST)
        for value, env in enumerate(
            (
                {"KCACHE_REMOTE": server.url, "KCACHE_REMOTE_TOKEN": "token"},
                {**KEYS, "AWS_SESSION_TOKEN": "session"},
                *role_variables(server.url, str(self.write("token", "identity"))),
            )
        ):
            self.assertIn("in clear: use an https:// address", self.upload(value, 1, **env))
        self.assertEqual(server.requests, [])
        self.upload(10, **KEYS)  # A signature gives no key away.
