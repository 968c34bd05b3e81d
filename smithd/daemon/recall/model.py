"""A sentence-embedding model in ONNX, run in a process of its own.

It reads a JSON list of texts a line, and answers each with a line of vectors. Its first line describes it.
"""

import hashlib
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import msgspec

from smithd.embedding_files import POOLING, TOKENIZER, WEIGHTS

# A longer text is embedded by its start. Small models were trained on no more.
_MAX_TOKENS = 256
_TOKENS_A_RUN = 2048
# Sentences with nothing in common show what a model's cosine is for unrelated texts.
_UNRELATED = [
    "The invoice was paid on Tuesday.",
    "Why does the linker reject this library?",
    "Penguins huddle together in winter.",
    "She repainted the kitchen green.",
    "Add an index to the orders table.",
    "The violin needs new strings.",
]


class Model:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        file = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
        if file is None or not (folder / TOKENIZER).is_file():
            raise ValueError("it needs a tokenizer.json, and a model.onnx or onnx/model.onnx")
        with file.open("rb") as opened:
            self.fingerprint = hashlib.file_digest(opened, "sha256").hexdigest()
        # Batches are padded and cut here, whatever the file says.
        described = json.loads((folder / TOKENIZER).read_bytes())
        tokenizer: Any = Tokenizer.from_str(json.dumps(described | {"padding": None, "truncation": None}))
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(file), options, ["CPUExecutionProvider"])
        pooling = folder / POOLING
        self._by_first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get(
            "pooling_mode_cls_token"
        )

    def embed(self, texts: list[str]) -> list[list[float]]:
        tokens = [list(self._tokenizer.encode(text).ids) for text in texts]
        # The last token ends the text, and stays.
        tokens = [
            ids[: _MAX_TOKENS - 1] + ids[-1:] if len(ids) > _MAX_TOKENS else ids or [0] for ids in tokens
        ]
        # Texts of like length run together, so that little is padded.
        waiting = sorted(range(len(texts)), key=lambda number: -len(tokens[number]))
        vectors: dict[int, list[float]] = {}
        while waiting:
            count = _TOKENS_A_RUN // len(tokens[waiting[0]])
            batch, waiting = waiting[:count], waiting[count:]
            vectors.update(zip(batch, self._run([tokens[number] for number in batch]), strict=True))
        return [vectors[number] for number in range(len(texts))]

    def _run(self, tokens: list[list[int]]) -> list[list[float]]:
        import numpy

        ids, mask = numpy.zeros((2, len(tokens), len(tokens[0])), numpy.int64)
        for row, each in enumerate(tokens):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        found = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})
        # Some models have pooled the tokens themselves.
        if (pooled := found[0]).ndim == 3:
            pooled = found[0][:, 0] if self._by_first_token else (found[0] * mask[:, :, None]).sum(axis=1)
        vectors: list[list[float]] = (pooled / numpy.linalg.norm(pooled, axis=1, keepdims=True)).tolist()
        return vectors

    def described(self) -> dict[str, Any]:
        vectors = self.embed(_UNRELATED)
        cosines = [
            sum(x * y for x, y in zip(one, other, strict=True))
            for number, one in enumerate(vectors)
            for other in vectors[:number]
        ]
        unrelated = sum(cosines) / len(cosines)
        return {"fingerprint": self.fingerprint, "dimensions": len(vectors[0]), "unrelated": unrelated}


def main(folder: str, niceness: str) -> None:
    os.nice(int(niceness))
    # It ends with its daemon, whose pipes close, and not with a Ctrl-C that is meant for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    def answer(message: object) -> None:
        sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
        sys.stdout.buffer.flush()

    try:
        model = Model(Path(folder))
        answer(model.described())
        for line in sys.stdin.buffer:
            answer(model.embed(msgspec.json.decode(line)))
    except ImportError as error:
        answer(f"{error.name} is missing: install smith with its `semantic` extra")
    except Exception as error:  # onnxruntime and tokenizers raise no narrower kind.
        answer(f"the model in {folder} does not work: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
