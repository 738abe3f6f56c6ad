"""A mock of an object store on loopback, with ETags and conditional writes."""

import hashlib
import http.server
import threading


class Bucket(http.server.BaseHTTPRequestHandler):
    """A test overrides `intercept`, which returns True if it has answered, or `write`."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def intercept(self):
        return False

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def refuse(self, status, code):
        return self.reply(status, f"<Error><Code>{code}</Code></Error>".encode())

    def etag(self):
        content = self.server.objects.get(self.path)
        return content and f'"{hashlib.sha256(content).hexdigest()}"'

    def write(self):
        if self.headers["If-Match"] not in (None, self.etag()) or (
            self.headers["If-None-Match"] and self.etag()
        ):
            return self.refuse(412, "PreconditionFailed")
        self.server.objects[self.path] = self.body
        return self.reply(200)

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.command, self.path, self.headers))
        if self.intercept():
            return
        with self.server.lock:
            if self.command == "PUT":
                self.write()
            elif self.command != "GET":
                self.reply(405)
            elif self.etag():
                self.reply(200, self.server.objects[self.path], ETag=self.etag())
            else:
                self.refuse(404, "NoSuchKey")

    do_GET = do_PUT = do_POST = do_MKCOL = handle_any


def serve(test, handler, host="127.0.0.1"):
    """Starts a server that ends with the test. It has `url`, `objects` and `requests`."""
    server = http.server.ThreadingHTTPServer((host, 0), handler)
    server.objects, server.requests, server.lock = {}, [], threading.Lock()
    server.url = f"http://{host}:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return server
