import json
import os
import signal
import subprocess
import sys

import pytest
from processes import wait_until

# A shell starts background jobs with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cluster(tmp_path_factory):
    """A Dask scheduler and two worker processes on loopback. The workers cannot see the data or the run cache."""
    directory = tmp_path_factory.mktemp("cluster")
    scheduler_file, missing_directory = directory / "scheduler.json", str(directory / "missing")
    environment = os.environ | {"RECSIM_DATA": missing_directory, "RECSIM_CACHE": missing_directory}

    def start_process(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host=127.0.0.1", "--no-dashboard", *options]
        command += ["--dashboard-address=127.0.0.1:0", f"--scheduler-file={scheduler_file}"]
        return subprocess.Popen(command, cwd=directory, env=environment, stderr=subprocess.DEVNULL)

    processes = [start_process("scheduler", "--port=0")]
    processes += [start_process("worker", "--no-nanny", "--nthreads=1") for _ in range(2)]
    try:
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        yield json.loads(scheduler_file.read_text())["address"], processes[1:]
        assert not os.path.exists(missing_directory)
    finally:
        for process in processes:
            process.kill()
            process.wait()
