"""Start a server on loopback for as long as it is measured."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def started(*command: object):
    """The command's last argument is a free port. Yields its address and its process."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen(
        [*map(str, command), str(port)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", psutil.Process(child.pid)
        finally:
            child.kill()
