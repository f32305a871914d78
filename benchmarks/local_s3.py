"""A real S3 server on this machine: SeaweedFS, with dummy keys. The tests and the benchmarks use it.

Its program `weed` comes from conda-forge. `make install-s3` puts it into `.venv/s3`.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from asqp.addresses import S3Address, workdir_of
from asqp.store.s3.bucket import Bucket, bucket_at

BUCKET = "asqp-test"
_PARTS = ("master", "volume", "filer", "s3")


def weed() -> str | None:
    return shutil.which("weed") or shutil.which("weed", path=Path(sys.prefix, "s3", "bin"))


class LocalS3:
    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        """Its S3 port is on `host`, and its other ports on loopback."""
        if not (program := weed()):
            raise SystemExit("SeaweedFS is missing. Run `make install-s3`.")
        folder.mkdir(parents=True, exist_ok=True)
        names = [f"{part}.{kind}" for part in _PARTS for kind in ("port", "port.grpc")]
        ports = dict(zip(names, _free_ports(len(names)), strict=True))
        self.host, self.port = host, ports["s3.port"]
        keys = {"accessKey": f"dummy{secrets.token_hex(6)}", "secretKey": f"dummy{secrets.token_hex(12)}"}
        #: What a client needs.
        self.environment: dict[str, str] = {
            "AWS_ACCESS_KEY_ID": keys["accessKey"],
            "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
            "AWS_ENDPOINT_URL": f"http://{host}:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        identities = [
            {"name": "writer", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]},
            {"name": "reader", "credentials": [keys | {"accessKey": "reader"}], "actions": ["Read", "List"]},
        ]
        (folder / "keys.json").write_text(json.dumps({"identities": identities}))
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 4000,
            "volume.max": 50,
            "volume.minFreeSpace": 0,
            "s3": "true",
            "s3.ip.bind": host,
            "s3.config": folder / "keys.json",
            "s3.port.iceberg": 0,
        }
        own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with (folder / "log.txt").open("w") as log:
            command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
            self._process = subprocess.Popen(command, cwd=folder, env=own, stdout=log, stderr=log)
        # The request is signed by curl, since the client that asqp uses makes no buckets.
        create = ["curl", "--fail", "--silent", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"]
        create += ["--user", ":".join(keys.values()), "-X", "PUT", f"http://{host}:{self.port}/{BUCKET}"]
        deadline = time.monotonic() + 120
        while subprocess.run(create, capture_output=True).returncode:
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError(f"SeaweedFS did not start. See {folder / 'log.txt'}")
            time.sleep(0.2)

    def __enter__(self) -> "LocalS3":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def new_workdir(self) -> str:
        return f"s3://{BUCKET}/{secrets.token_hex(4)}/runs"


def bucket_of(workdir: object) -> Bucket:
    address = workdir_of(str(workdir))
    assert isinstance(address, S3Address)
    return bucket_at(address)


def download(workdir: object, folder: Path) -> Path:
    """All of a work directory, as `aws s3 sync` would."""
    for name in (bucket := bucket_of(workdir)).below(""):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bucket.read(name))
    return folder


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
