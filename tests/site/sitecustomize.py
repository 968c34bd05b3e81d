"""On the tests' PYTHONPATH. A helper process of smith hands its work to tests/forking.py, and waits."""

import os
import sys

arguments = sys.orig_argv[1:]
helpers = ("smithd.daemon", "smithd.daemon.offline", "smithd.daemon.ingest.worker")
is_helper = arguments[:2] == ["-P", "-m"] and arguments[2] in helpers
is_mcp = arguments[1:2] == ["mcp"] and os.path.basename(arguments[0]) == "smith"
# A test that adds to the path, as for a plug-in, needs a fresh process.
is_plain = os.environ.get("PYTHONPATH") == os.path.dirname(__file__)
if (is_helper or is_mcp) and is_plain and (address := os.environ.get("SMITH_TEST_FORKS")):
    from fork_client import run_forked

    module, command = (arguments[2], arguments[2:]) if is_helper else ("smithd", arguments)
    status = run_forked(address, module, command, [0, 1, 2], os.getcwd(), os.environ)
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status)
