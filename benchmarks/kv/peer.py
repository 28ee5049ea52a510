"""Greedy decoding as ONNX Runtime's users write it: peer.py MODEL THREADS FIRST COUNT

For each line that it reads, it runs a prompt of FIRST tokens and decodes COUNT more, then prints
the last token and the milliseconds that each one took. THREADS is 0 for ONNX Runtime's default.
"""

import sys
import time

import numpy as np
import onnxruntime


def decode(session: onnxruntime.InferenceSession, first: int, count: int) -> list[float]:
    pasts = [tensor for tensor in session.get_inputs() if tensor.name.startswith("past")]
    names = ["logits"] + [past.name.replace("past_key_values", "present") for past in pasts]
    past_names = [past.name for past in pasts]
    cache = [np.zeros((1, past.shape[1], 0, past.shape[3]), np.float32) for past in pasts]
    tokens = list(range(1, first + 1))
    length = 0
    times = []
    for _ in range(count + 1):
        start = time.perf_counter()
        feed = dict(zip(past_names, cache, strict=True))
        feed["input_ids"] = np.array([tokens], np.int64)
        feed["position_ids"] = np.arange(length, length + len(tokens), dtype=np.int64)[None]
        length += len(tokens)
        feed["attention_mask"] = np.ones((1, length), np.int64)
        logits, *cache = session.run(names, feed)
        tokens = [int(logits[0, -1].argmax())]
        times.append(1000 * (time.perf_counter() - start))
    return [tokens[0], *times[1:]]


def main() -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, first, count = map(int, sys.argv[2:])
    session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
    print("ready", flush=True)
    for _ in sys.stdin:
        print(*decode(session, first, count), flush=True)


if __name__ == "__main__":
    main()
