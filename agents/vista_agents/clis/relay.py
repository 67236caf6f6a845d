"""The MCP server that a CLI starts: it copies bytes between its standard streams and the run's socket.

It is run by path, with the standard library alone, and ends when either side does.
"""

import contextlib
import os
import socket
import sys
import threading

CHUNK = 1 << 16


def main(path: str) -> None:
    def send() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, CHUNK):
                run.sendall(data)
        os._exit(0)  # The socket closes only as the process ends, so the run can wait for that.

    with socket.socket(socket.AF_UNIX) as run:
        run.connect(path)
        threading.Thread(target=send, daemon=True).start()
        with contextlib.suppress(OSError):
            while data := run.recv(CHUNK):
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
