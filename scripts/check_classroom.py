"""Start the hub that docs/classroom.md describes, and have a class work through the lessons at once.

python scripts/check_classroom.py [--students 20] [--lesson 09_convolution.ipynb]

Needs Linux, the hub extra, psutil, and configurable-http-proxy on PATH. Everything listens on 127.0.0.1 only.
"""

import argparse
import json
import os
import re
import secrets
import socket
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import requests
import websocket

from tflviz.course.handout import lesson_of, sources

PAGE = Path(__file__).resolve().parents[1] / "docs" / "classroom.md"
KERNEL_LIMIT = 200e6  # bytes
PATIENCE = 900  # seconds, for the whole check
#: What the check changes: it has no accounts to sign in with or to run as, and the usual ports may be taken.
FOR_THE_CHECK = """
c.JupyterHub.authenticator_class = "dummy"
c.DummyAuthenticator.password = {password!r}
c.DummyAuthenticator.allow_all = False
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = str(Path("{{username}}").resolve())
c.Spawner.args += ["--allow-root"]
c.JupyterHub.bind_url, c.JupyterHub.hub_bind_url, c.ConfigurableHTTPProxy.api_url = {urls!r}
"""


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if condition():
                return
        time.sleep(1)
    raise TimeoutError


def free_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def running_hub(folder, names, password):
    """The hub's address and its process. Afterwards it has stopped, and so has all that it started."""
    documented = re.search(r"(# jupyterhub_config.py\n.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    urls = [free_url() for _ in range(3)]
    changes = FOR_THE_CHECK.format(password=password, urls=urls)
    (folder / "jupyterhub_config.py").write_text(documented + changes, "utf-8")
    (folder / "students.txt").write_text("\n".join(names), "utf-8")
    with (folder / "log").open("wb") as log:
        hub = psutil.Popen([sys.executable, "-m", "jupyterhub"], cwd=folder, stdout=log, stderr=log)
    try:
        wait_until(lambda: hub.poll() is not None or session().get(f"{urls[0]}/hub/health", timeout=60).ok)
        assert hub.poll() is None, "the hub did not start"
        yield urls[0], hub
    except Exception:
        print((folder / "log").read_text("utf-8", "replace")[-5000:], file=sys.stderr)
        raise
    finally:
        with suppress(psutil.NoSuchProcess):
            started = [hub, *hub.children(recursive=True)]
            hub.terminate()
            for straggler in psutil.wait_procs(started, timeout=60)[1]:
                straggler.kill()


def session():
    direct = requests.Session()
    direct.trust_env = False  # no proxy
    return direct


class Student:
    """Does over HTTP what a student's browser does."""

    def __init__(self, url, name):
        self.url, self.name, self.web = url, name, session()

    def ask(self, method, path, **options):
        reply = self.web.request(method, f"{self.url}/{path}", timeout=PATIENCE, **options)
        reply.raise_for_status()
        return reply

    def sign_in(self, password):
        self.ask("GET", "hub/login")
        form = {"username": self.name, "password": password, "_xsrf": self.web.cookies["_xsrf"]}
        self.ask("POST", "hub/login", data=form, allow_redirects=False)
        self.ask("GET", "hub/token")
        proof = {"X-XSRFToken": self.web.cookies["_xsrf"]}
        token = self.ask("POST", f"hub/api/users/{self.name}/tokens", headers=proof).json()["token"]
        self.web = session()
        self.web.headers["Authorization"] = f"token {token}"

    def start_server(self):
        def is_ready():
            server = self.ask("GET", f"hub/api/users/{self.name}").json()["servers"].get("", {})
            assert server.get("ready") or server.get("pending"), f"{self.name}'s server did not start"
            return server["ready"]

        self.ask("POST", f"hub/api/users/{self.name}/server")
        wait_until(is_ready)

    def work_through(self, lesson, solutions, everyone):
        """Open the lesson, run its solved cells when everyone is ready, and save it. Returns the seconds."""
        file = f"user/{self.name}/api/contents/{lesson}"
        copy = self.ask("GET", file).json()
        kernel = f"user/{self.name}/api/kernels"
        kernel += f"/{self.ask('POST', kernel, json={'path': lesson}).json()['id']}"
        address = f"{self.url.replace('http', 'ws')}/{kernel}/channels"
        header = {"Authorization": self.web.headers["Authorization"]}
        connection = websocket.create_connection(
            address, PATIENCE, header=header, http_no_proxy=["127.0.0.1"]
        )
        with closing(connection):
            execute(connection, "pass")
            everyone.wait()
            start = time.monotonic()
            printed = [
                execute(connection, cell.source) for cell in solutions.cells if cell.cell_type == "code"
            ]
        assert re.search(r"\b(\d+) of \1 exercises passed", "".join(printed)), f"{lesson}: {printed}"
        copy["content"]["metadata"]["authors"] = [{"name": self.name}]
        self.ask("PUT", file, json=copy)
        return time.monotonic() - start


def execute(connection, code):
    """Run a cell, and return what it printed."""
    header = {"msg_id": secrets.token_hex(), "msg_type": "execute_request", "session": "", "version": "5.3"}
    content = {"code": code, "silent": False, "allow_stdin": False}
    request = {"header": header, "content": content, "channel": "shell", "parent_header": {}, "metadata": {}}
    connection.send(json.dumps(request))
    printed = ""
    while True:
        frame = connection.recv()
        message = json.loads(frame) if isinstance(frame, str) else {}  # the binary ones are for widgets
        if message.get("parent_header", {}).get("msg_id") == header["msg_id"]:
            content = message["content"]
            assert "traceback" not in content, "\n".join([code, *content["traceback"]])
            printed += content.get("text", "")
            if content.get("execution_state") == "idle":
                return printed


def is_refused(action, *arguments):
    try:
        action(*arguments)
    except requests.HTTPError as refusal:
        return refusal.response.status_code == 403
    return False


def peak_memory(process):
    """The most that was ever resident, in bytes."""
    return 1024 * int(re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_bytes())[1])


def report(hub, lessons, seconds):
    """Print the figures, and return the largest kernel's peak."""
    processes = [hub, *hub.children(recursive=True)]
    listening = {c.laddr.ip for it in processes for c in it.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}, f"something listens on {listening}"
    kernels = {it.environ()["USER"]: it for it in processes if "ipykernel_launcher" in it.cmdline()}
    for name, lesson in lessons.items():
        kernel, server = (peak_memory(it) / 1e6 for it in (kernels[name], kernels[name].parent()))
        work = sum(kernels[name].cpu_times()[:2])
        print(f"{name} {lesson:22} {seconds[name]:4.0f} s, CPU {work:4.1f} s; "
              f"kernel {kernel:.0f} MB, server {server:.0f} MB")  # fmt: skip
    together = sum(it.memory_full_info().pss for it in processes)
    print(f"All together, shared pages counted once: {together / 1e9:.1f} GB on {os.cpu_count()} cores")
    return max(map(peak_memory, kernels.values()))


def main():
    course = {name: notebook for name, notebook in sources().items() if lesson_of(notebook)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, choices=range(2, 51), default=20, metavar="N")
    parser.add_argument("--lesson", choices=course, help="default: the lessons are shared out in turn")
    args = parser.parse_args()
    lessons = {f"student{n:02}": args.lesson or list(course)[n % len(course)] for n in range(args.students)}
    password, everyone = secrets.token_hex(), threading.Barrier(args.students, timeout=PATIENCE)

    def attend(student):
        try:
            student.sign_in(password)
            student.start_server()
            return student.work_through(lessons[student.name], course[lessons[student.name]], everyone)
        except threading.BrokenBarrierError:  # the student who broke it has the cause
            return None
        except BaseException:
            everyone.abort()
            raise

    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(args.students) as pool,
        running_hub(Path(folder), lessons, password) as (url, hub),
    ):
        students, start = [Student(url, name) for name in lessons], time.monotonic()
        seconds = dict(zip(lessons, pool.map(attend, students, timeout=PATIENCE), strict=True))
        print(f"From the first sign-in to the last save: {time.monotonic() - start:.0f} s")
        for name, lesson in lessons.items():
            saved = json.loads(Path(folder, name, "course", lesson).read_bytes())
            assert saved["metadata"]["authors"] == [{"name": name}], f"{name} has no copy of their own"
        assert is_refused(Student(url, "unlisted").sign_in, password), "someone not on the list signed in"
        assert is_refused(students[0].ask, "GET", "user/student01/api/contents"), (
            "a student saw another's files"
        )
        peak = report(hub, lessons, seconds)
    assert peak < KERNEL_LIMIT, f"a kernel took {peak / 1e6:.0f} MB"
    print(f"{args.students} students finished. The largest kernel took {peak / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
