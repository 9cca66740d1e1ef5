"""Commands that run in a process of their own, so that a test can signal them."""

import multiprocessing
import os
import sys
from tempfile import TemporaryFile

from opencda_marl.runs.sweep import local


def forked(function, argument, meanwhile=None):
    """Call a function that exits, in a copy of this process. Gives the status, stdout and stderr.

    The copy has this one's libraries and kernels, so it starts at once.
    """
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:

        def call():
            sys.stdout, sys.stderr = out, err
            os.dup2(out.fileno(), 1), os.dup2(err.fileno(), 2)
            function(argument)

        child = multiprocessing.get_context("fork").Process(target=call)
        child.start()
        try:
            if meanwhile:
                meanwhile(child.pid)
            child.join(120)
        finally:
            child.kill()
        out.seek(0), err.seek(0)
        return child.exitcode, out.read(), err.read()


class ForkedWorker:
    """In place of the `Popen` of a sweep's worker, which would import torch all over again."""

    def __init__(self, _command, **_options):
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        self.stdin, self.stdout = os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb")
        self.pid = os.fork()
        if not self.pid:
            try:
                os.dup2(its_input, 0), os.dup2(its_output, 1)
                os.closerange(3, os.sysconf("SC_OPEN_MAX"))
                sys.stdin, sys.stdout = open(0), open(2, "w")  # noqa: SIM115
                local._work()
            finally:
                os._exit(0)
        os.close(its_input), os.close(its_output)

    def wait(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
