"""Runs `callproof` commands as a user does: in processes of their own, set up by variables."""

import dataclasses
import os
import subprocess
import sys
import tempfile

from callproof_schemas.settings import variable_for

_CALLPROOF = (sys.executable, "-m", "callproof_cli")
_CACHES = tempfile.TemporaryDirectory(prefix="callproof-caches-")


def environment(kafka=None, **variables):
    """This process's variables, with `kafka` as the only Callproof settings, plus `variables`."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("CALLPROOF_")}
    settings = dataclasses.asdict(kafka) if kafka else {}
    inherited["CALLPROOF_CACHE_DIR"] = _CACHES.name
    return inherited | {variable_for(k): v for k, v in settings.items() if v} | variables


def run(*arguments, kafka=None, env=None, expect=0):
    """Runs a command to its end, checks its exit status, and returns the `CompletedProcess`."""
    done = subprocess.run(
        [*_CALLPROOF, *map(str, arguments)],
        env=environment(kafka, **env or {}),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == expect, f"exit {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done


class Service:
    """A command that runs until it is stopped. Leaving its `with` block kills it."""

    def __init__(self, *arguments, kafka=None, env=None):
        self._command = [*_CALLPROOF, *map(str, arguments)]
        self._environment = environment(kafka, **env or {})
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed on leaving the block)
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, error_type, *_):
        self.kill()
        if error_type:
            print(f"--- callproof {self._command[3]} ---\n{self.output[-6000:]}")
        self._log.close()

    def start(self):
        """Also after `kill` or `stop`. The output goes on where it ended."""
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdout=self._log, stderr=self._log
        )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        return self.process.wait(90)

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def output(self):
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")
