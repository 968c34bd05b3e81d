"""The process that parses logs."""

from smithd.daemon.ingest.batch import ParseJob
from smithd.daemon.ingest.parsing import Parser
from smithd.daemon.store.workers import serve

if __name__ == "__main__":
    serve(lambda job: Parser(job).batches(), ParseJob, niceness=5)
