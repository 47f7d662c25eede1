"""Build tflviz, install it as a user would, and use it away from the checkout. Needs `build` and git.

python scripts/check_install.py
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import urllib.error
import urllib.request
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LESSON = "01_bytes.ipynb"
PATIENCE = 300  # seconds, for any one step


def expect(condition, complaint):
    if not condition:
        sys.exit(f"check_install: {complaint}")


def run(*command, **options):
    """What a command printed. If it fails, so does the check."""
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=PATIENCE, **options
    )
    expect(done.returncode == 0, f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout or done.stderr  # Jupyter lists its extensions on the latter


def snapshot(repository):
    """Make a git repository of the files as they are now, committed or not. Returns their names."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    names = [name for name in listed.split("\0") if (ROOT / name).is_file()]
    for name in names:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    git = ["git", "-c", "user.name=check", "-c", "user.email=check@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Snapshot"]):
        run(*git, *command, cwd=repository)
    return names


def build(repository, names, dist):
    """Build the sdist, and from it the wheel. Each holds every file of tflviz/ and notebooks/."""
    run(sys.executable, "-m", "build", "--outdir", dist, repository)
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    wanted = {name for name in names if name.startswith(("tflviz/", "notebooks/"))}
    with tarfile.open(sdist) as archive:
        missing = {*wanted, "LICENSE"} - {name.partition("/")[2] for name in archive.getnames()}
    expect(not missing, f"the sdist lacks {sorted(missing)}")
    with zipfile.ZipFile(wheel) as archive:
        held = [name.replace("tflviz/notebooks/", "notebooks/") for name in archive.namelist()]
    odd = wanted ^ {name for name in held if not name.startswith("tflviz-")}  # but for its metadata
    expect(not odd, f"the wheel and the checkout differ in {sorted(odd)}")
    return wheel


class User:
    """Someone with a new environment, an empty folder with an awkward name, and an ASCII-only locale."""

    def __init__(self, home):
        self.home, self.folder = home, home / "my course"
        self.folder.mkdir(parents=True)
        venv.create(home / "venv", with_pip=True)
        self.programs = home / "venv" / ("Scripts" if os.name == "nt" else "bin")
        kept = {name: it for name, it in os.environ.items() if not name.startswith(("PYTHON", "JUPYTER"))}
        own = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
        ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
        self.options = {
            "cwd": self.folder,
            "env": kept | {name: str(home / name) for name in own} | ascii_only,
        }

    def run(self, program, *arguments):
        return run(self.programs / program, *arguments, **self.options)

    def install(self, requirement):
        run(self.programs / "python", "-m", "pip", "install", "--no-compile", requirement, cwd=self.folder)


def request(url, token=None, method="GET"):
    """The status and the body of the reply."""
    headers = {"Authorization": f"token {token}"} if token else {}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(url, None, headers, method=method), timeout=60) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, ""


def wait_for_server(user, process):
    """What JupyterLab records about itself, once it answers: its url, hostname and token."""
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        try:
            (record,) = (user.home / "JUPYTER_RUNTIME_DIR").glob("jpserver-*.json")
            server = json.loads(record.read_bytes())
            expect(
                server["hostname"] in ("localhost", "127.0.0.1"), f"the lab listens on {server['hostname']}"
            )
            request(server["url"] + "api")
            return server
        except (OSError, ValueError):
            time.sleep(0.2)
    sys.exit(f"check_install: the lab did not start:\n{(user.home / 'log').read_text('utf-8', 'replace')}")


def check_lab(user, notebooks, ctrl_c):
    """`tflviz lab` with its defaults, ended by Ctrl-C or by File > Shut Down."""
    with (user.home / "log").open("wb") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(
            [user.programs / "tflviz", "lab", "--no-browser"], **streams, **user.options
        )
    try:
        server = wait_for_server(user, process)
        url, token = server["url"], server["token"]
        expect(request(f"{url}api/contents")[0] == 403, "the lab asks for no token")
        served = {entry["name"] for entry in json.loads(request(f"{url}api/contents", token)[1])["content"]}
        expect(served >= notebooks, f"the lab lacks {sorted(notebooks - served)}")
        page = request(f"{url}lab", token)[1]
        expect("anywidget" in page and "jupyterlab-manager" in page, "the lab lacks the widget extensions")
        if ctrl_c:
            process.send_signal(signal.SIGINT)
        else:
            request(f"{url}api/shutdown", token, "POST")
        status, said = process.wait(60), (user.home / "log").read_text("utf-8", "replace")
        expect(status in (0, 130) and "Traceback" not in said, f"the lab ended with {status}:\n{said}")
    finally:
        process.terminate()
        process.wait(60)


def check_installation(home, requirement, notebooks, ctrl_c):
    user = User(home)
    user.install(requirement)
    where = "import tflviz; print(tflviz.samples.path('digits_int8'))"
    model = Path(user.run("python", "-c", where).strip())
    expect(model.resolve().is_relative_to(home), f"tflviz came from {model.parents[1]}")
    check_lab(user, notebooks, ctrl_c)
    expect(
        "tflviz.cli.server_extension" in user.run("jupyter", "server", "extension", "list"), "no extension"
    )

    user.run("python", "-c", "import numpy, tflviz; numpy.save('x.npy', tflviz.samples.data('digits')[0][0])")
    user.run("tflviz", "report", model, "--input", "x.npy", "--output", "report.html")
    expect("CONV_2D" in (user.folder / "report.html").read_text("utf-8"), "the report names no operator")
    user.run("tflviz", "check", model)
    user.run("tflviz", "plan", model)

    user.install("nbval")  # only now, so that the steps above had nothing but tflviz's own dependencies
    shutil.copy(model.parents[1] / "notebooks" / LESSON, user.folder)
    user.run("pytest", "--nbval", LESSON)
    print(f"{requirement}: lab, report and {LESSON} work", flush=True)


def main():
    # A shell's background job ignores Ctrl-C, and the lab would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        work = Path(folder).resolve()
        repository, names = work / "repository", snapshot(work / "repository")
        notebooks = {path.name for path in repository.glob("notebooks/*.ipynb")}
        url = f"git+{repository.as_uri()}"
        from_git = pool.submit(check_installation, work / "git", url, notebooks, ctrl_c=os.name != "nt")
        check_installation(work / "wheel", build(repository, names, work / "dist"), notebooks, ctrl_c=False)
        from_git.result()


if __name__ == "__main__":
    main()
