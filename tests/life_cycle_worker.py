"""Run by `test_life_cycle` on two processes: every case is trained whole, and again with a stop and a resume."""

import json
import os
import signal
import sys
from unittest import mock

from zoo.methods import Method
from zoo.training.checkpoints import Stopped
from zoo.training.run import train

training_step = Method.training_step


def step_then_stop(method, batch, batch_idx):
    training_step(method, batch, batch_idx)
    if method.clock.steps == 7 and method.global_rank == 1:
        os.kill(os.getpid(), signal.SIGTERM)


for case in json.loads(sys.argv[1]):
    out = case.pop("out")
    train(**case, out=f"{out}/whole")
    try:
        with mock.patch.object(Method, "training_step", step_then_stop):
            train(**case, out=f"{out}/resumed")
    except Stopped:
        train(**case, out=f"{out}/resumed")
    else:
        sys.exit(f"{case} did not stop")
