"""Runs a command against a real Ray. test_ray.py starts this inside its own network namespace."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

SET_FLAGS, UP = 0x8914, 0x1

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("refusing to start Ray: this network namespace has more than loopback")
with socket.socket() as handle:
    fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))

import ray  # noqa: E402

cluster = ray.init(address="local", num_cpus=2, include_dashboard=False)
try:
    address = cluster.address_info["gcs_address"]
    sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {"ADDRESS": address}).returncode)
finally:
    ray.shutdown()
