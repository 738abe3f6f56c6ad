"""A real S3 server on loopback, which is SeaweedFS, and a proxy that makes it seem far away."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

KEY, SECRET = "FARM", "secret"
_PORTS = "master master.port.grpc volume volume.port.grpc filer filer.port.grpc s3.port.grpc s3"


def _ports_find(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def request(port, method, path, body=""):
    """Returns the body of the reply, or None if the request fails."""
    words = ["env", "-uLD_LIBRARY_PATH", "curl", "-sf", "--noproxy", "*", "-X", method]
    words += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{KEY}:{SECRET}"]
    words += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", f"http://127.0.0.1:{port}/{path}"]
    run = subprocess.run(words + ["-d", body] * (method == "PUT"), capture_output=True)
    return None if run.returncode else run.stdout


def environment(port, prefix):
    return {
        "KCACHE_REMOTE": f"s3://kernels/{prefix}",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "no_proxy": "127.0.0.1",
    }


@contextlib.contextmanager
def server():
    """Yields the port of a server that has the bucket `kernels`."""
    names = [name if ".port" in name else f"{name}.port" for name in _PORTS.split()]
    ports = _ports_find(len(names))
    identity = {
        "name": "farm",
        "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
    }
    command = (
        "weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
        "-master.volumeSizeLimitMB=256 -volume.max=32 -volume.minFreeSpace=0 "
        "-master.electionTimeout=200ms -s3 -s3.config=s3.json -s3.ip.bind=127.0.0.1 "
        "-s3.port.iceberg=0 -filer.localSocket=filer.socket -s3.localSocket=s3.socket"
    )
    words = command.split() + [f"-{name}={port}" for name, port in zip(names, ports)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(words, cwd=folder, **quiet) as process:
            try:
                # The first object makes SeaweedFS create its volumes.
                for path, body in (("kernels", ""), ("kernels/ready", "x")):
                    while request(ports[-1], "PUT", path, body) is None:
                        assert process.poll() is None, "SeaweedFS did not start"
                        time.sleep(0.1)
                yield ports[-1]
            finally:
                process.kill()


def serve(test_class):
    """Starts a server that ends with the class's tests, and returns its port."""
    if not shutil.which("weed") and not os.environ.get("CI"):
        raise unittest.SkipTest("scripts/test --all fetches SeaweedFS")
    stack = contextlib.ExitStack()
    test_class.addClassCleanup(stack.close)
    return stack.enter_context(server())


class DelayingProxy:
    """Adds `seconds` to each round trip. It has a `port`, and keeps the `requests` that it saw."""

    def __init__(self, target, seconds):
        self._target, self._delay, self.requests = target, seconds / 2, []
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = listener.getsockname()[1]
        threading.Thread(target=asyncio.run, args=(self._serve(listener),), daemon=True).start()

    async def _serve(self, listener):
        await (await asyncio.start_server(self._connect, sock=listener)).serve_forever()

    async def _connect(self, reader, writer):
        await asyncio.sleep(2 * self._delay)  # TCP's handshake takes a round trip too.
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        loop = asyncio.get_running_loop()
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                self.requests += re.findall(rb"^(?:GET|PUT|DELETE) \S+", data)
                loop.call_later(self._delay, lambda d=data: writer.is_closing() or writer.write(d))
        loop.call_later(2 * self._delay, writer.close)
