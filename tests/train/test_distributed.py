import os
import socket
import subprocess
import sys

import torch

from tests.samples import write_coco
from tests.stream.simulator import free_port

# The command, less the bundle, and with each process's weights kept for the test to compare.
PROGRAM = """
import sys, torch
from lssdet_edge.cli import main
from lssdet_edge.train import api, distributed, steppers

step = steppers.Backpropagation.__call__
def spy(self, number, tiles, targets):
    losses = step(self, number, tiles, targets)
    torch.save((self.network.state_dict(), tiles), f"{distributed.rank()}.pt")
    return losses
steppers.Backpropagation.__call__ = spy
api.make_bundle = lambda *_, **__: sys.exit(0)
sys.exit(main())
"""


def test_two_processes_take_other_batches_and_the_same_steps(lssdet, tmp_path):
    (tmp_path / "run.py").write_text(PROGRAM)
    arguments = ["train", write_coco(tmp_path / "a.json", 4), "-o", tmp_path / "run", "--steps", "4", "--batch", "2"]
    place = ["--master-addr", "127.0.0.1", "--master-port", str(free_port(socket.SOCK_STREAM))]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *place, "run.py", *arguments]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, cwd=tmp_path, env=loopback, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr.count("2 processes")) == (0, 1), result.stderr
    (first, first_tiles), (second, second_tiles) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not torch.equal(first_tiles, second_tiles)
    assert "processes was 2" in lssdet(*arguments)[2]
