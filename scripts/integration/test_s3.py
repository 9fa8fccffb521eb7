"""plabatch on a real S3 server: SeaweedFS, on loopback. scripts/integration.sh sets WEED to its command."""

import contextlib
import json
import os
import secrets
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from common import Case, plabatch, stores

HOST = "127.0.0.1"
KEY, SECRET = "KEY" + secrets.token_hex(8).upper(), secrets.token_hex(20)
OBJECTS = 1_100  # a listing's page holds 1,000


class Server:
    def __init__(self, folder: Path) -> None:
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        with contextlib.ExitStack() as held:
            ports = {name: held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for name in names}
        self.folder, self.port = folder, ports["s3.port"]
        self.command = [os.environ["WEED"], "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json"]
        self.command += [f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0"]
        self.command += [f"-filer.localSocket={folder}/filer.sock", f"-s3.localSocket={folder}/s3.sock"]
        self.command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", *(f"-{name}={port}" for name, port in ports.items())]
        self.files = pyarrow.fs.S3FileSystem(
            access_key=KEY, secret_key=SECRET, region="us-east-1", endpoint_override=f"http://{HOST}:{self.port}",
            allow_bucket_creation=True,
        )  # fmt: skip

    def start(self) -> None:
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while True:
            try:
                self.files.create_dir("bucket")
                return self.put("bucket/ready", b"ready" * 1000)
            except OSError as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    raise RuntimeError((self.folder / "log").read_text()[-4000:]) from error
                time.sleep(0.2)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def put(self, path: str, content: bytes) -> None:
        with self.files.open_output_stream(path) as stream:
            stream.write(content)

    def get(self, path: str) -> bytes:
        with self.files.open_input_stream(path) as stream:
            return stream.read()


@contextlib.contextmanager
def tripwire(port: int, after: int, trip: Callable[[], None]) -> Iterator[str]:
    """Give the URL of a relay to the port, which calls trip once that many bytes have come back."""
    relayed = 0

    def pump(source: socket.socket, sink: socket.socket, counted: bool) -> None:
        nonlocal relayed
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                relayed += counted * len(data)
                if relayed > after:
                    trip()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError), socket.create_connection((HOST, port)) as server:
                threading.Thread(target=pump, args=(self.request, server, False), daemon=True).start()
                pump(server, self.request, True)

    class Relay(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 128

    with Relay((HOST, 0), Handler) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{relay.server_address[1]}"
        finally:
            relay.shutdown()


class Storage(Case):
    server: Server
    local: Path

    @classmethod
    def setUpClass(cls) -> None:
        # Nothing of the user's own AWS settings may apply.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        environment |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
        environment |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "no_proxy": HOST}
        cls.enterClassContext(mock.patch.dict(os.environ, environment, clear=True))
        cls.server = Server(Path(cls.enterClassContext(tempfile.TemporaryDirectory())))
        cls.server.start()
        cls.addClassCleanup(cls.server.stop)
        os.environ["AWS_ENDPOINT_URL"] = f"http://{HOST}:{cls.server.port}"

        cls.local = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        tables = {"one/data.parquet": stores(50_000, 8)}
        tables |= {f"many/day={i % 5}/part-{i:04}.parquet": stores(30, 3, seed=i) for i in range(OBJECTS)}
        for name, table in tables.items():
            (cls.local / name).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, cls.local / name)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: cls.server.put(f"bucket/{name}", (cls.local / name).read_bytes()), tables))

    def run_discreetly(self, *args: str | Path, code: int = 0) -> str:
        printed = plabatch(*args, code=code)
        self.assert_no_credentials(printed.encode())
        return printed

    def assert_no_credentials(self, content: bytes) -> None:
        for credential in (KEY, SECRET, os.environ["AWS_SECRET_ACCESS_KEY"]):
            self.assertNotIn(credential.encode(), content)

    def table(self, path: str) -> pa.Table:
        content = self.server.get(path)
        self.assert_no_credentials(content)
        return pq.read_table(pa.BufferReader(content))

    def assert_local_result(self, name: str, *flags: str) -> pa.Table:
        out, flags = f"bucket/{self._testMethodName}.parquet", ("--id=id", "--epochs=5", *flags)
        self.run_discreetly("train", f"s3://bucket/{name}", "--out", f"s3://{out}", "--json", *flags)
        plabatch("train", self.local / name, "--out", self.folder / "models.parquet", *flags)
        self.assertEqual(self.table(out).to_pylist(), pq.read_table(self.folder / "models.parquet").to_pylist())

        self.run_discreetly("predict", f"s3://{out}", f"s3://bucket/{name}", "--keep=id", "--out", f"s3://{out}.predictions")
        plabatch("predict", self.folder / "models.parquet", self.local / name, "--keep=id", "--out", self.folder / "out.parquet")
        self.assertEqual(self.table(f"{out}.predictions"), pq.read_table(self.folder / "out.parquet"))
        return self.table(out)

    def test_one_object(self) -> None:
        self.assertEqual(len(self.assert_local_result("one/data.parquet", "--by=store")), 8 * 3)

    def test_over_a_thousand_objects(self) -> None:
        models = self.assert_local_result("many/", "--by=day", "--exclude=store", "--multiclass=ovr")
        self.assertEqual(sum(models["rows"].to_pylist()), 3 * 30 * OBJECTS)

    def test_a_delta_table(self) -> None:
        types = {"day": "long", "label": "string"} | {f"x{j}": "double" for j in range(4)}
        schema = {"type": "struct", "fields": [{"name": name, "type": kind} for name, kind in types.items()]}
        start = [{"protocol": {"minReaderVersion": 1}}, {"metaData": {"schemaString": json.dumps(schema), "partitionColumns": ["day"]}}]
        adds = [{"add": {"path": f"day=0/{i}.parquet", "partitionValues": {"day": str(i % 2)}}} for i in range(4)]
        for i in range(5):  # the last is never committed
            self.server.put(f"bucket/delta/day=0/{i}.parquet", (self.local / "many/day=0/part-0000.parquet").read_bytes())
        for version, actions in enumerate([start + adds, [{"remove": {"path": "day=0/0.parquet"}}]]):
            self.server.put(f"bucket/delta/_delta_log/{version:020}.json", "\n".join(map(json.dumps, actions)).encode())
        for source in ("s3://bucket/delta", "s3a://bucket/delta/day=0/", "s3://bucket/delta/d*/*.parquet"):
            self.run_discreetly("train", source, "--by=day", "--multiclass=ovr", "--epochs=1", "--force", "--out", self.folder / "models.parquet")
            self.assertEqual(set(pq.read_table(self.folder / "models.parquet")["rows"].to_pylist()), {30, 60})

    def test_an_output_is_replaced(self) -> None:
        models = "s3://bucket/replaced.parquet"
        for epochs in (1, 2):
            self.run_discreetly("train", "s3://bucket/one/", "--id=id", f"--epochs={epochs}", "--out", models)
            self.run_discreetly("report", models, "--out", "s3://bucket/report.html")
        with self.server.files.open_input_stream("bucket/report.html") as stream:
            self.assertEqual(stream.metadata()["Content-Type"], b"text/html; charset=utf-8")

    def test_a_wrong_secret_is_not_printed(self) -> None:
        with mock.patch.dict(os.environ, AWS_SECRET_ACCESS_KEY=secrets.token_hex(20)):
            printed = self.run_discreetly("train", "s3://bucket/one/", "--out", self.folder / "models.parquet", code=1)
        self.assertIn("s3://bucket/one", printed)

    def test_server_stopped_in_mid_run(self) -> None:
        out = "bucket/kept.parquet"
        self.run_discreetly("train", "s3://bucket/one/", "--id=id", "--exclude=store", "--epochs=1", "--out", f"s3://{out}")
        old = self.server.get(out)
        half = sum(path.stat().st_size for path in self.local.glob("many/*/*")) // 2
        try:
            with tripwire(self.server.port, half, self.server.stop) as url, mock.patch.dict(os.environ, AWS_ENDPOINT_URL=url):
                printed = self.run_discreetly("train", "s3://bucket/many/", "--id=id", "--exclude=store", "--out", f"s3://{out}", code=1)
        finally:
            self.server.stop()
            self.server.start()
        print(printed.strip())
        self.assertRegex(printed, r'plabatch: .*cannot read "s3://bucket/many/')
        self.assertEqual(self.server.get(out), old)


if __name__ == "__main__":
    unittest.main()
