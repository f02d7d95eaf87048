import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress

import psutil
import pytest

from geojax._base.errors import DataError
from geojax._base.processes.background import BackgroundJob, failure_message
from geojax._base.processes.pool import KEEPS_NETWORKS, ProcessPool
from geojax._base.processes.workers import map_in_workers
from geojax._base.progress import progress


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def final_status(job):
    wait_until(lambda: job.status.state != "running")
    return job.status[:2]


def test_a_pool_replaces_a_worker_that_died():
    with closing(ProcessPool(1, {"COLOUR": "red"})) as pool:
        with pytest.raises(BrokenExecutor):
            pool.submit(os._exit, 1).result()
        assert pool.submit(os.getenv, "COLOUR").result() == "red"


def test_a_job_gives_its_result_or_the_cause_of_its_failure():
    def refuse():
        raise DataError("no shapes")

    done, failed, died = (BackgroundJob("", f) for f in (lambda: 3, refuse, lambda: os._exit(1)))
    assert final_status(done) == ("done", "") and done.result == 3
    assert final_status(failed) == ("failed", "no shapes")
    assert "killed, or crashed" in final_status(died)[1]


def test_a_job_reports_progress_and_its_workers_stop_with_it():
    def work():
        ((_, worker),) = map_in_workers(lambda _: os.getpid(), [(0, 0)], 1)
        with progress(f"{os.getpid()} {worker}", 5, 0):
            list(map_in_workers(time.sleep, [(0, 600)], 1))

    job = BackgroundJob("Starting", work)
    wait_until(lambda: job.status.total == 5)
    processes = [psutil.Process(int(number)) for number in job.status.text.split()]
    job.stop()
    wait_until(lambda: all(map(has_ended, processes)))


def test_no_child_outlives_a_killed_parent():
    program = (
        "import os, time\n"
        "from geojax._base.processes.isolation import isolated\n"
        "from geojax._base.processes.pool import KEEPS_NETWORKS, ProcessPool\n"
        "pool = ProcessPool(1)\n"
        "print(pool.submit(os.getpid).result(), isolated(os.getpid, seconds=60), flush=True)\n"
        "isolated(time.sleep, 600, seconds=600)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        children = [psutil.Process(int(number)) for number in parent.stdout.readline().split()]
        time.sleep(0.1)  # for the long call to begin
        parent.kill()
    assert len(children) == 2
    wait_until(lambda: all(map(has_ended, children)))


def test_an_unexpected_error_is_named_and_not_put_down_to_memory():
    assert "ZeroDivisionError" in failure_message(ZeroDivisionError("by zero"))
    assert "memory" not in failure_message(KeyError("x"))
    assert "memory" in failure_message(MemoryError())


def test_a_batch_of_one_task_leaves_the_other_worker_for_the_next_batch():
    def worker_ids(count):
        tasks = [(task, 0.3) for task in range(count)]
        return {pid for _, pid in map_in_workers(lambda s: time.sleep(s) or os.getpid(), tasks, 2)}

    for _ in range(50):  # the second worker may still be starting
        if len(first := worker_ids(4)) == 2:
            break
    assert len(first) == 2
    assert worker_ids(1) | worker_ids(4) <= first


def test_a_worker_that_keeps_networks_is_not_replaced_for_its_memory():
    def load():
        sys.network = b"w" * 400_000_000
        time.sleep(1.1)  # loky looks at a worker's memory once a second

    with closing(ProcessPool(1, KEEPS_NETWORKS)) as pool:
        first, _, last = (pool.submit(task).result() for task in (os.getpid, load, os.getpid))
    assert first == last
