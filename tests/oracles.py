"""The real runtimes, as sources of expected values. Each call gets its own process: they can abort.

One server process imports both runtimes and forks for each call, which takes a few milliseconds.
"""

import atexit
import functools
import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

RUNTIMES = ("micro", "litert")


class Rejected(Exception):
    """The real runtime refused the model, or crashed on it. The message holds what it printed."""


def real_run(runtime, model, *inputs, **options):
    """One real run: {tensor index: array} for the main subgraph's inputs and operator outputs."""
    return real_runs(runtime, model, [inputs], **options)[0]


def real_runs(runtime, model, runs, keep=True, **options):
    """Several runs, whose state carries over. `keep=False` reuses memory, and gives outputs only."""
    main = model.subgraphs[0]
    computed = [
        i
        for op in main.operators
        for i in op.outputs
        if main.tensors[i].dtype != "resource"
        and (op.name != "WHILE" or main.consumers(i) or i in main.outputs)  # LiteRT frees the others
    ]
    wanted = [*model.inputs, *computed] if keep else list(model.outputs)
    function = {"litert": _run_litert, "micro": _run_micro}[runtime]
    return call(function, bytes(model.data), runs, wanted, keep, **options)


def call(function, *arguments, **options):
    """Call a module-level function in a fresh process in which the runtimes are already imported."""
    from tests.support import need

    need(all(map(importlib.util.find_spec, ["ai_edge_litert", "tflite_micro"])), "needs LiteRT and Micro")
    server = _server()
    pickle.dump(pickle.dumps((function, arguments, options)), server.stdin)
    server.stdin.flush()
    answer, printed = pickle.load(server.stdout)
    if not answer:
        raise Rejected(printed)
    return pickle.loads(answer)


def litert_interpreter(data, keep=False, kernels="BUILTIN_REF"):
    """`kernels` may also be BUILTIN_WITHOUT_DEFAULT_DELEGATES (optimized) or AUTO (XNNPACK)."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(
        model_content=data,
        num_threads=1,
        experimental_preserve_all_tensors=keep,
        experimental_op_resolver_type=OpResolverType[kernels],
    )


def micro_interpreter(data, keep=False, arena_size=512 << 20):
    from tflite_micro.python.tflite_micro import runtime

    config = runtime.InterpreterConfig["kPreserveAllTensors" if keep else "kAllocationRecording"]
    return runtime.Interpreter.from_bytes(data, arena_size=arena_size, intrepreter_config=config)  # sic


def _run_litert(data, runs, wanted, keep, **options):
    interpreter = litert_interpreter(data, keep, **options)
    for detail, x in zip(interpreter.get_input_details(), runs[0], strict=True):
        if tuple(detail["shape"]) != x.shape:
            interpreter.resize_tensor_input(detail["index"], x.shape)
    interpreter.allocate_tensors()
    results = []
    for inputs in runs:
        for detail, x in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(detail["index"], x)
        interpreter.invoke()
        results.append({i: _litert_tensor(interpreter, i) for i in wanted})
    return results


def _litert_tensor(interpreter, index):
    import numpy as np

    detail = interpreter._get_tensor_details(index, 0)
    if 0 in detail["shape"]:  # LiteRT will not hand out an empty tensor
        return np.zeros(detail["shape"], detail["dtype"])
    return np.asarray(interpreter.get_tensor(index))


def _run_micro(data, runs, wanted, keep, **options):
    interpreter = micro_interpreter(data, keep, **options)
    results = []
    for inputs in runs:
        for position, x in enumerate(inputs):
            interpreter.set_input(x, position)
        interpreter.invoke()
        if keep:
            results.append({i: interpreter.GetTensor(i, 0)["tensor_data"].copy() for i in wanted})
        else:
            results.append({i: interpreter.get_output(position).copy() for position, i in enumerate(wanted)})
    return results


@functools.cache
def _server():
    server = subprocess.Popen(
        [sys.executable, "-c", "from tests.oracles import serve; serve()"],
        cwd=Path(__file__).resolve().parents[1],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    atexit.register(server.communicate)
    return server


def serve():
    """Answer each pickled call on stdin with its pickled result (empty if it failed) and what it printed."""
    import ai_edge_litert.interpreter  # noqa: F401
    import tflite_micro.python.tflite_micro.runtime  # noqa: F401

    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log:
            if not (child := os.fork()):
                _answer(request, answer, log)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            answer.seek(0)
            log.seek(0)
            printed = log.read().decode(errors="replace") + (
                f"crashed with signal {-status}" if status < 0 else ""
            )
            pickle.dump((b"" if status else answer.read(), printed), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _answer(request, answer, log):
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    signal.alarm(120)
    try:
        function, arguments, options = pickle.loads(request)
        pickle.dump(function(*arguments, **options), answer)
        answer.flush()
    except BaseException:
        traceback.print_exc(limit=-1)
        os._exit(1)
    os._exit(0)
