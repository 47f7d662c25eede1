"""From a cold command to a drawn graph, beside Netron (`pip install netron`). The browser is already open."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from timing import installed_environment, print_header, print_row

# isort: split
from tests.browser.harness import chromium

DRAWN = """(async () => {
  const frame = () => new Promise(requestAnimationFrame);
  while (!document.querySelector(%r)) await frame();
  await frame(), await frame();
})()"""


def time_when_drawn(page, selector):
    # Playwright's own evaluate needs eval, which Netron's page turns off.
    session = page.context.new_cdp_session(page)
    session.send("Runtime.evaluate", {"expression": DRAWN % selector, "awaitPromise": True})
    return time.perf_counter()


def with_tflviz(page, model, folder):
    report = Path(folder, "report.html")
    subprocess.run(
        [sys.executable, "-m", "tflviz", "report", model, "-o", report],
        env=installed_environment(),
        check=True,
        capture_output=True,
    )
    page.goto(report.as_uri())
    return time_when_drawn(page, "svg")


def with_netron(page, model, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("netron"), model, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        command, env=installed_environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(2000):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.005)
            page.goto(f"http://127.0.0.1:{port}")
            return time_when_drawn(page, "body.default .node")
        finally:
            server.terminate()


def milliseconds(browser, draw, model):
    with browser.new_context() as context, tempfile.TemporaryDirectory() as folder:
        # Netron would ask for consent and send telemetry. Here nothing leaves the machine.
        context.add_cookies([{"name": "consent", "value": "1", "domain": "127.0.0.1", "path": "/"}])
        context.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda route: route.abort()
        )
        page, start = context.new_page(), time.perf_counter()
        return 1000 * (draw(page, model, folder) - start)


def main(folder):
    print_header("From a cold command to a drawn page, ms", "model", "`tflviz report`", "Netron", "ratio")
    with chromium() as browser:
        for name in ["micro_speech", "mlperf_vww_int8", "coral_movenet", "mobilenet_v2_int8"]:
            model = folder / f"{name}.tflite"
            ours, netron = (
                min(milliseconds(browser, draw, model) for _ in range(4))
                for draw in (with_tflviz, with_netron)
            )
            print_row(name, ours, netron, f"{ours / netron:.2f}")
